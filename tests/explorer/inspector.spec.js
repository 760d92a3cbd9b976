import { expect, spelled, test } from './fixtures.js';
import { ALICE, BOB, MARKUP, PET, RUNNER } from './game.js';

const linksIn = (page, title) =>
  page.getByRole('region', { name: title, exact: true }).locator('a');

async function expectValues(site, id) {
  const [{ entity, lasting, Bag: bag, ...values }] = site.shell(`get ${id}`);
  await expect(site.page.locator('#entity-id')).toHaveText(entity);
  await expect(site.page.locator('#entity .top')).toContainText(lasting);
  for (const [key, value] of Object.entries(values)) {
    await expect(site.page.locator(`[data-key="${key}"]`)).toHaveText(spelled(value));
  }
  await expect(site.page.locator('[data-key="Bag"] td')).toHaveText(
    bag.flatMap(Object.values).map(spelled),
  );
}

test('values are those of `get`, to the last digit, and markup stays text', async ({
  page,
  site,
}) => {
  await site.startGame();
  await site.open({ id: ALICE });
  await expectValues(site, ALICE);
  await expect(page.locator('[data-key="Wallet.gold"]')).toHaveText('9007199254740993');
  await expect(page.getByRole('region', { name: 'Frozen' })).toContainText('tag');
  await site.write(`begin --note ${JSON.stringify(MARKUP)}`, `set ${BOB} Wallet.team=2`, 'commit');
  await site.open({ id: BOB, colour: 'Name.text', x: 105, y: 45, zoom: 100 });
  await expectValues(site, BOB);
  for (const place of ['#entity h2 bdi', '#legend li', '#history q >> nth=0'])
    await expect(page.locator(place)).toHaveText(MARKUP);
  await page.getByRole('combobox', { name: 'Search' }).fill("</span>'");
  await expect(page.locator('#search-hits .value')).toHaveText([MARKUP, MARKUP]);
  await expect(page.locator('img')).toHaveCount(1);
  await expect(page).toHaveTitle('world · Orrery');
});

test('values follow the ticks', async ({ page, site }) => {
  await site.startGame();
  await site.open({ id: RUNNER });
  const at = page.locator('[data-key="Spot.at"]');
  await expect(at).not.toHaveText(await at.textContent());
  await site.pause();
  await expectValues(site, RUNNER);
});

test('family and references lead both ways, with a rule or without', async ({ page, site }) => {
  await site.startGame();
  await site.open({ id: ALICE });
  await expect(linksIn(page, 'Children')).toHaveText(
    site
      .shell(`tree ${ALICE}`)
      .slice(1)
      .map(({ entity }) => entity),
  );
  await expect(linksIn(page, 'Referred to by')).toHaveText(
    site.shell(`referrers ${ALICE}`).map(({ entity }) => entity),
  );
  await linksIn(page, 'Children').click();
  await expect(linksIn(page, 'Parent')).toHaveText([ALICE]);
  await linksIn(page, 'Refers to').click();
  await expect(page.locator('#entity-id')).toHaveText(BOB);
  await expect(linksIn(page, 'Referred to by')).toHaveText(
    site.shell(`find Aim.target=${BOB}`).map(({ entity }) => entity),
  );
  await page.goBack();
  await expect(page.locator('#entity-id')).toHaveText(PET);
});

test('history is that of `log`, newest first, and outlasts the entity', async ({ page, site }) => {
  await site.startGame();
  await site.open({ id: ALICE });
  await site.write('begin --note "refund"', `set ${ALICE} Wallet.gold=5`, 'commit');
  const changes = page.locator('.changes > li');
  await expect(changes.locator('q')).toHaveText(['refund', 'the start']);
  const { time, tick, field, before, after } = site.shell(`log --entity ${ALICE}`).at(-1);
  await expect(changes.first().locator('p > *')).toHaveText([
    time.replace('T', ' ').slice(0, 23),
    `tick ${tick}`,
  ]);
  await expect(changes.first().locator('li > *')).toHaveText([field, before, '→', after]);
  await site.write(`destroy ${ALICE}`);
  await expect(page.locator('#entity')).toContainText('not alive');
  await expect(changes.locator('li')).toHaveCount(site.shell(`log --entity ${ALICE}`).length);
  await changes.nth(1).getByRole('link').click();
  await expect(page.locator('[data-key="Wallet.gold"]')).toHaveText('5');
});

test('in-place writes are counted, and shown when asked for', async ({ page, site }) => {
  await site.startTowns();
  await site.open({ id: '1' });
  await expect(page.locator('#history')).toContainText(/\d+ in-place writes? (is|are) left out/);
  await page.getByLabel('In-place writes').check();
  await expect(page.locator('.changes li li').first()).toContainText('Position.at');
});
