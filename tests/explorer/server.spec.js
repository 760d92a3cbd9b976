import { expect, test } from './fixtures.js';
import { RUNNER, SCHEMA } from './game.js';
import { startExplorer } from './programs.js';

test('Health charts the figures that the shell prints', async ({ page, site }) => {
  await site.startTowns();
  await site.open({ tab: 'health' });
  const chart = (name) => page.getByRole('figure', { name });
  await expect(chart('Tick time').locator('path.c0')).toHaveAttribute('d', /L/);
  await expect(chart('Systems, for each tick').locator('li')).toHaveText([/^move[\d.]+ [µm]s$/]);
  await expect(page.locator('[data-figure="entities"] dd')).toHaveText('30,000');

  await site.server.stop();
  await expect(page.locator('#status .state')).toHaveText('Server stopped');
  await page.getByText('All figures').click();
  const wanted = site
    .shell('figures all')
    .filter(({ figure }) => !/age_seconds$|^up$/.test(figure));
  const shown = () =>
    page
      .locator('#all-figures tr')
      .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)));
  await expect
    .poll(async () => {
      const rows = await shown();
      return wanted.filter(
        ({ figure, of, value }) =>
          !rows.some(
            (row) => row[0] === figure && row[1] === (of ?? '') && Math.abs(row[2] - value) < 1e-8,
          ),
      );
    })
    .toEqual([]);
  expect(wanted.length).toBeGreaterThan(50);
});

test('Health goes back in time with the rest', async ({ page, site }) => {
  await site.startGame();
  await site.open({ tab: 'health' });
  const entities = page.locator('[data-figure="entities"] dd');
  await expect(entities).toHaveText('255');
  const at = Date.now() * 1000;
  await site.write('spawn Pet');
  await expect(entities).toHaveText('256');
  await site.open({ tab: 'health', at });
  await expect(entities).toHaveText('255');
});

test('an empty database, and one with nothing spatial, say so until that changes', async ({
  page,
  site,
}) => {
  site.startServer();
  await site.write('fence');
  await site.open();
  await expect(page.locator('#map')).toContainText('This database is empty');
  await site.loadSchema(SCHEMA);
  await site.write('spawn Pet Name.text="rex"');
  await expect(page.locator('#map')).toContainText('Nothing here has a place');
  await site.write('spawn Player Spot.at=1000,2000');
  await expect(page.locator('[data-layer="Spot"] .end')).toHaveText('1');
  await expect(page.locator('#map-empty')).toBeHidden();
});

test('a server that is killed and restarted is followed', async ({ page, site }) => {
  await site.startGame();
  await site.open({ id: RUNNER });
  await expect(page.locator('#status .state')).toHaveText('Live');
  await site.pause();
  await site.server.stop('SIGKILL');
  await expect(page.locator('#status .state')).toHaveText('Server stopped');
  const at = page.locator('[data-key="Spot.at"]');
  await expect(at).toHaveText(`${site.steps / 16}, -20`);
  site.startServer();
  site.steps = 1600;
  site.tick();
  await expect(page.locator('#status .state')).toHaveText('Live');
  await expect(at).toHaveText(/^1\d\d/);
});

test('the page says so when the explorer stops, and when another has its port', async ({
  page,
  site,
}) => {
  await site.startGame();
  await site.open();
  await expect(page.locator('#status .state')).toHaveText('Live');
  await site.explorer.stop('SIGINT');
  await expect(page.locator('#banner')).toContainText('does not answer');
  site.explorer = await startExplorer(site.folder, new URL(site.explorer.address).port);
  await expect(page.locator('#banner')).toContainText("lacks the explorer's token");
});

test('an address that makes no sense still gives a page', async ({ page, site }) => {
  await site.startGame();
  await site.open({
    tab: 'no',
    id: 'x',
    x: 'NaN',
    zoom: '-1',
    plane: 'zz',
    colour: 'No.no',
    layers: ',-,',
    page: '1e99',
    span: 'x',
  });
  await expect(page.locator('[data-layer="Spot"] .end')).toHaveText('243');
  await expect(page.locator('#entity')).toContainText("not an entity's id");
  await site.open({ x: '1e300', y: '0', zoom: '1e300', tab: 'map' });
  await expect(page.locator('[data-layer="Spot"] .end')).toHaveText('0');
  await site.open({ tab: 'tables', table: 'Wallet', page: '1e99', sort: 'no' });
  await expect(page.locator('#table-range')).toHaveText('201–243 of 243');
  await site.open({ at: 'soon' });
  await expect(page.locator('#banner')).toContainText('soon');
});
