import { join } from 'node:path';
import { BUILD, LAUNCH_OPTIONS } from './programs.js';

export default {
  testMatch: '*.spec.js',
  outputDir: join(BUILD, 'explorer-results'),
  reporter: 'list',
  workers: 2,
  forbidOnly: true,
  // These only end a test that has failed.
  timeout: 120000,
  expect: { timeout: 30000 },
  use: {
    launchOptions: LAUNCH_OPTIONS,
    viewport: { width: 1280, height: 720 },
    actionTimeout: 30000,
    screenshot: 'only-on-failure',
  },
};
