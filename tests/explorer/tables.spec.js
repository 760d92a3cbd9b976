import { cellsOf, expect, expectRows, spelled, test } from './fixtures.js';
import { ALICE, MARKUP, RUNNER } from './game.js';

const FOR_EVER =
  'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n';

test('the schema is that of `schema`, and can be filtered and sorted', async ({ page, site }) => {
  await site.startGame();
  await site.open({ tab: 'tables' });
  const rows = site.shell('schema').map((row) => Object.values(row).map((value) => value ?? ''));
  await expectRows(page.locator('#table-rows'), rows);
  await page.getByLabel('Filter name').fill('wallet');
  await page.getByRole('link', { name: 'field' }).click();
  await expectRows(
    page.locator('#table-rows'),
    rows.filter(([name]) => name === 'Wallet').sort((a, b) => a[3].localeCompare(b[3])),
  );
});

test('entities are paged, sorted and filtered as SQL would', async ({ page, site }) => {
  await site.startGame();
  await site.open({ tab: 'tables' });
  const box = page.locator('#table-rows');
  const expectSql = (rest) => expectRows(box, site.shell(`SELECT * FROM Wallet ${rest}`));
  await page.getByRole('link', { name: `Wallet ${site.shell('count Wallet')[0].count}` }).click();
  await expectSql('ORDER BY entity LIMIT 100');
  await page.getByRole('link', { name: 'gold' }).click();
  await page.getByRole('link', { name: 'gold ▲' }).click();
  await expectSql('ORDER BY gold DESC, entity LIMIT 100');
  await page.getByLabel('Next page').click();
  await page.getByLabel('Next page').click();
  await expectSql('ORDER BY gold DESC, entity LIMIT 100 OFFSET 200');
  await expect(page.locator('#table-range')).toHaveText('201–243 of 243');
  await expect(page.getByLabel('Next page')).toBeDisabled();

  await page.getByLabel('Filter gold').pressSequentially('10..50');
  await page.getByLabel('Filter team').fill('!=1');
  const filtered = 'WHERE gold BETWEEN 10 AND 50 AND team != 1 ORDER BY gold DESC, entity';
  await expectSql(filtered);
  await expect.poll(() => site.view().filters).toContain('team');
  await page.reload();
  await expectSql(filtered);
  await page.getByLabel('Filter gold').fill('1 OR 1');
  await expect(page.getByRole('alert')).toContainText('gold is not text');

  // Its neighbour is the same double.
  await site.open({ tab: 'tables', table: 'Wallet', filters: 'serial=18446744073709551615' });
  await expectSql(`WHERE entity = ${ALICE}`);
  await site.open({ tab: 'tables', table: 'Name', filters: new URLSearchParams({ text: "'--" }) });
  await expect.poll(() => cellsOf(box)).toEqual([['2', MARKUP]]);
  await page.getByLabel('Filter text').fill('slee');
  await expectRows(box, []);
  await page.getByLabel('With disabled', { exact: true }).check();
  await expectRows(box, site.shell('SELECT *, _disabled FROM Name WHERE _disabled'));
  await site.open({ tab: 'tables', table: 'Bag' });
  await expectRows(box, site.shell('SELECT * FROM Bag'));
});

test('a table follows the ticks, and keeps the focus meanwhile', async ({ page, site }) => {
  await site.startGame();
  await site.open({ tab: 'tables', table: 'Spot' });
  await page.getByLabel('Filter entity').fill(RUNNER);
  const start = site.steps / 16;
  await expect
    .poll(async () => Number((await cellsOf(page.locator('#table-rows')))[0]?.[1]))
    .toBeGreaterThan(start + 1);
  await site.pause();
  await expectRows(
    page.locator('#table-rows'),
    site.shell(`SELECT * FROM Spot WHERE entity = ${RUNNER}`),
  );
  await expect(page.getByLabel('Filter entity')).toBeFocused();
});

async function run(page, sql) {
  await page.getByLabel('Statement').fill(sql);
  await page.getByRole('button', { name: 'Run' }).click();
}

test('SQL gives the rows of the shell, and they lead to the inspector and the map', async ({
  page,
  site,
}) => {
  await site.startGame();
  await site.open({ tab: 'sql' });
  const sql =
    '-- the richest\nSELECT entity, text AS "<b>", gold, serial, NULL, 0.1 AS x FROM Name JOIN Wallet USING (entity) ORDER BY gold DESC';
  await run(page, sql);
  await expectRows(page.locator('#sql-rows'), site.shell(sql.split('\n')[1]));
  await expect(page.locator('#sql-rows th').nth(1)).toHaveText('<b>');
  await page.reload();
  await page.locator('#sql-rows').getByRole('link', { name: ALICE, exact: true }).click();
  await expect(page.locator('#inspector h2')).toContainText('alice');
  await page.locator('#sql-rows').getByLabel('Show on the map').first().click();
  await expect
    .poll(() => [site.view().x, site.view().y])
    .toEqual(site.shell(`get ${ALICE}`)[0]['Spot.at']);
});

test('SQL explains its errors, and can be cancelled while the world goes on', async ({
  page,
  site,
}) => {
  await site.startGame();
  await site.open({ tab: 'sql' });
  for (const [sql, words] of [
    ['SELECT golf FROM Wallet', 'did you mean gold?'],
    ['DELETE FROM Wallet', 'only reads'],
    ['SELECT (', 'incomplete input'],
  ]) {
    await run(page, sql);
    await expect(page.getByRole('alert')).toContainText(words);
  }
  await run(page, 'SELECT * FROM Name a, Name b');
  await expect(page.locator('#sql-notes')).toContainText('Only the first 1,000 rows');
  // More than may run at once, so each must really have been stopped.
  for (let round = 0; round < 5; round++) {
    await run(page, FOR_EVER);
    await expect(page.locator('#sql-status')).toContainText('Running for');
    const tick = page.locator('#status .tick');
    await expect(tick).not.toHaveText(await tick.textContent());
    await page.getByRole('button', { name: 'Cancel' }).click();
    await expect(page.locator('#sql-status')).toHaveText('Cancelled');
  }
  await run(page, 'SELECT count(*) FROM Name');
  await expectRows(page.locator('#sql-rows'), site.shell('SELECT count(*) FROM Name'));
});

test('a filter ignores case in any script, and takes signs as text', async ({ page, site }) => {
  await site.startGame();
  await site.write(
    ...['Иван', 'ÉLODIE', '>_< [a*]'].map((name) => `spawn Pet Name.text="${name}"`),
  );
  await site.open({ tab: 'tables', table: 'Name' });
  const found = { иВ: 'Иван', élo: 'ÉLODIE', '>_': '>_< [a*]', '[A*': '>_< [a*]', '= rex': 'rex' };
  for (const [filter, name] of Object.entries(found)) {
    await page.getByLabel('Filter text').fill(filter);
    await expectRows(
      page.locator('#table-rows'),
      site.shell(`SELECT * FROM Name WHERE text = '${name}'`),
    );
  }
});

test('a request that failed is made again, and a wide table is cut', async ({ page, site }) => {
  site.startServer();
  await site.loadSchema({
    components: [{ name: 'Tiles', fields: [{ name: 'kinds', type: 'u8', count: 1024 }] }],
    archetypes: [{ name: 'Room', components: ['Tiles'] }],
  });
  await site.write('spawn Room');
  await page.route('**/sql?*', (route) => route.abort(), { times: 1 });
  await site.open({ tab: 'tables', table: 'Tiles', id: 1 });
  await expect(page.locator('#table-notes')).toContainText('first 100 of 1,025 columns');
  await expect(page.locator('#table-rows tbody .value')).toHaveCount(100);
  await expect(page.locator('[data-key="Tiles.kinds"] .value')).toHaveText(
    spelled(site.shell('get 1')[0]['Tiles.kinds']),
  );
});
