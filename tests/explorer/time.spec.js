import { join } from 'node:path';
import { expect, expectRows, spelled, test } from './fixtures.js';
import { ALICE, BOB, RUNNER, SCHEMA } from './game.js';

/** Gives a folder with the world as of the page's moment. */
async function restoreShown(site, name) {
  await expect.poll(() => site.view().at).toBeDefined();
  const at = Number(site.view().at);
  const time = new Date(Math.floor(at / 1000))
    .toISOString()
    .replace('Z', `${String(at % 1000).padStart(3, '0')}Z`);
  site.shell(`restore ${JSON.stringify(join(site.scratch, name))} --time ${time}`);
  return join(site.scratch, name);
}

test('the slider shows every screen as `restore` has that moment, and returns to live', async ({
  page,
  site,
}) => {
  await site.startGame();
  await site.open({ id: RUNNER, x: 100, y: 50, zoom: 2 });
  await expect.poll(() => site.steps).toBeGreaterThan(60);
  await site.write(`destroy ${BOB}`, `set ${ALICE} Wallet.gold=1`);
  await expect(page.locator('[data-layer="Spot"] .end')).toHaveText('242');

  const slider = page.getByRole('slider');
  await slider.click({ position: { x: (await slider.boundingBox()).width * 0.6, y: 8 } });
  const past = await restoreShown(site, 'past');
  const expectRunner = (folder) =>
    expect(page.locator('[data-key="Spot.at"]')).toHaveText(
      spelled(site.shell(`get ${RUNNER}`, folder)[0]['Spot.at']),
    );
  await expect(page.locator('#status .state')).toHaveText('Past');
  await expect(page.locator('#status .tick')).toHaveText(
    `tick ${site.shell('info', past)[0].tick}`,
  );
  await expect(page.locator('[data-layer="Spot"] .end')).toHaveText(
    site.shell('count Spot', past)[0].count,
  );
  expect(site.shell('count Spot', past)[0].count).toBe('243');
  await expectRunner(past);
  const moves = site
    .shell(`log --entity ${RUNNER}`)
    .filter(({ time }) => Date.parse(time) <= Number(site.view().at) / 1000);
  await expect(page.locator('.changes li li').first()).toContainText(spelled(moves.at(-1).after));

  await page.getByRole('link', { name: 'Tables' }).click();
  await page.getByRole('link', { name: /^Wallet/ }).click();
  await expectRows(page.locator('#table-rows'), site.shell('SELECT * FROM Wallet LIMIT 100', past));
  await page.getByRole('link', { name: 'Open as SQL' }).click();
  await page.reload();
  await expectRows(page.locator('#sql-rows'), site.shell('SELECT * FROM Wallet LIMIT 100', past));

  const { at } = site.view();
  await slider.press('Shift+ArrowLeft');
  await expect.poll(() => at - site.view().at).toBe(100000);
  await expectRunner(await restoreShown(site, 'earlier'));

  await page.getByRole('button', { name: 'Live' }).click();
  await expect(page.locator('#status .state')).toHaveText('Live');
  await site.pause();
  await expectRunner(site.folder);
  await expectRows(page.locator('#sql-rows'), site.shell('SELECT * FROM Wallet LIMIT 100'));
});

test('with no history the page says how to turn it on, and notices when it is', async ({
  page,
  site,
}) => {
  await site.startGame({ retain: false });
  await site.open();
  await expect(page.locator('footer')).toContainText(
    `orrery --write ${site.folder} -c 'retain 1h'`,
  );
  await expect(page.getByRole('slider')).toBeHidden();
  await site.write('retain 1h');
  await page.getByRole('slider').press('Home');
  await expect(page.locator('#status .state')).toHaveText('Past');
  await expect(page.locator('#banner')).toBeHidden();
});

test('a moment that is not kept is explained, and shows nothing in its place', async ({
  page,
  site,
}) => {
  await site.startGame();
  await site.open({ at: 1000000, id: ALICE });
  await expect(page.locator('#banner')).toContainText('no longer keeps that moment');
  await expect(page.locator('#inspector')).toBeHidden();
  await page.getByRole('link', { name: 'Return to the present' }).click();
  await expect(page.locator('#entity-id')).toHaveText(ALICE);
});

test('a migration is followed, and the past still has the old schema', async ({ page, site }) => {
  await site.startGame();
  await site.open({
    tab: 'tables',
    table: 'Wallet',
    sort: 'team',
    id: ALICE,
    colour: 'Wallet.team',
    layers: 'Cloud',
  });
  const headings = page.locator('#table-rows th');
  await expect(headings).toHaveText(['entity', 'gold', 'serial', 'team ▲']);
  await site.pause();
  const before = await page.getByLabel('Time, in UTC').inputValue();
  const wallet = {
    name: 'Wallet',
    revision: 2,
    fields: [{ name: 'coins', type: 'i64', renamed_from: 'gold' }],
  };
  await site.loadSchema({
    components: SCHEMA.components
      .filter(({ name }) => name !== 'Cloud')
      .map((each) => (each.name === 'Wallet' ? wallet : each)),
    archetypes: SCHEMA.archetypes.filter(({ name }) => name !== 'Clouds'),
  });
  await expect(page.locator('#banner')).toContainText('The schema has changed');
  await expectRows(page.locator('#table-rows'), site.shell('SELECT * FROM Wallet LIMIT 100'));
  await expect(page.locator('[data-key="Wallet.coins"]')).toHaveText('9007199254740993');
  await page.getByRole('link', { name: 'Map', exact: true }).click();
  await expect(page.locator('[data-layer="Spot"] .end')).toHaveText(/\d/);
  await expect(page.locator('[data-layer="Cloud"]')).toHaveCount(0);

  await page.getByLabel('Time, in UTC').fill(before);
  await page.keyboard.press('Enter');
  await expect(page.locator('[data-key="Wallet.gold"]')).toHaveText('9007199254740993');
  await expect(page.locator('[data-layer="Cloud"]')).toHaveCount(1);
});
