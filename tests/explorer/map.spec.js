import { expect, test } from './fixtures.js';
import { ALICE, BOB, RUNNER, SLEEPER } from './game.js';

const canvasOf = (page) => page.locator('#map-canvas');
const countOf = (page, layer) => page.locator(`[data-layer="${layer}"] .end`);

/** Waits until the map has drawn the data of the view in the address, and gives that view. */
async function settled(site, before) {
  const canvas = canvasOf(site.page);
  const drawn = () => canvas.evaluate(({ dataset: { x, y, zoom } }) => [x, y, zoom].join());
  const addressed = () => [site.view().x, site.view().y, site.view().zoom].join();
  await expect
    .poll(
      async () =>
        site.view().x !== undefined &&
        addressed() !== before?.key &&
        (await drawn()) === addressed(),
    )
    .toBe(true);
  const [x, y, zoom] = addressed().split(',').map(Number);
  const { width, height } = await canvas.boundingBox();
  const [across, up] = [width / 2 / zoom, height / 2 / zoom];
  return {
    key: addressed(),
    x,
    y,
    zoom,
    min: [x - across, y - up],
    max: [x + across, y + up],
    pixelOf: (worldX, worldY) => ({
      x: width / 2 + (worldX - x) * zoom,
      y: height / 2 - (worldY - y) * zoom,
    }),
  };
}

function colourAt(page, { x, y }) {
  return canvasOf(page).evaluate(
    (canvas, point) => [...canvas.getContext('2d').getImageData(point.x, point.y, 1, 1).data],
    { x, y },
  );
}

/** Near a swatch's colour, since the map's are not opaque. */
async function expectColour(page, pixel, swatch) {
  const wanted = (
    await swatch.evaluate((element) => getComputedStyle(element).backgroundColor)
  ).match(/\d+/g);
  await expect
    .poll(async () =>
      (await colourAt(page, pixel)).every((part, at) =>
        at === 3 ? part > 50 : Math.abs(part - wanted[at]) < 20,
      ),
    )
    .toBe(true);
}

async function expectCounts(site, { min, max }) {
  for (const layer of ['Spot', 'Wall']) {
    await expect(countOf(site.page, layer)).toHaveText(
      String(site.shell(`box ${layer} ${min} ${max}`).length),
    );
  }
}

test('it starts with everything, and each pan or zoom has what the shell finds there', async ({
  page,
  site,
}) => {
  await site.startGame();
  await site.open();
  await site.pause();
  let view = await settled(site);
  for (const layer of ['Spot', 'Wall', 'Cloud'])
    await expect(countOf(page, layer)).toHaveText(site.shell(`count ${layer}`)[0].count);

  const anchor = view.pixelOf(55, 45);
  await canvasOf(page).hover({ position: anchor });
  await page.mouse.wheel(0, -480);
  view = await settled(site, view);
  expect(
    Math.hypot(view.pixelOf(55, 45).x - anchor.x, view.pixelOf(55, 45).y - anchor.y),
  ).toBeLessThan(4);
  await expectCounts(site, view);

  const before = view;
  await page.mouse.move(700, 300);
  await page.mouse.down();
  await page.mouse.move(500, 400);
  await page.mouse.up();
  view = await settled(site, view);
  expect((view.x - before.x) * view.zoom).toBeCloseTo(200, 0);
  expect((view.y - before.y) * view.zoom).toBeCloseTo(100, 0);
  await expectCounts(site, view);

  await page.reload();
  expect((await settled(site)).key).toBe(view.key);
  await expectCounts(site, view);
  await page.getByRole('button', { name: 'Show all' }).click();
  await expect(countOf(page, 'Spot')).toHaveText(site.shell('count Spot')[0].count);
});

test('shapes are drawn where they are, by layer or by a field, in both themes', async ({
  page,
  site,
}) => {
  await site.startGame();
  await site.open({ x: 60, y: 80, zoom: 5 });
  const { pixelOf } = await settled(site);
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    await expect(page.locator('html')).toHaveAttribute('data-theme', colorScheme);
    await expectColour(page, pixelOf(55, 45), page.locator('[data-layer="Spot"] .swatch'));
    await expectColour(page, pixelOf(71, 127), page.locator('[data-layer="Wall"] .swatch'));
  }
  expect((await colourAt(page, pixelOf(95, 127)))[3]).toBe(0);

  await page.getByLabel('Colour').selectOption('Wallet.team');
  const teams = site.shell('SELECT DISTINCT team FROM Wallet ORDER BY 1').map(({ team }) => team);
  await expect(page.locator('#legend li')).toHaveText(teams);
  for (const { at_x: x, at_y: y, team } of site.shell(
    "SELECT at_x, at_y, team FROM Player WHERE text IN ('player61', 'player62', 'player63')",
  )) {
    await expectColour(
      page,
      pixelOf(x, y),
      page.locator('#legend li', { hasText: team }).locator('.swatch'),
    );
  }
  await page.getByLabel('Colour').selectOption('Spot.at.y');
  const [{ low, high }] = site.shell(
    'SELECT min(at_y) low, max(at_y) high FROM Spot WHERE at_y >= 17',
  );
  await expect(page.locator('#legend .value')).toHaveText([low, high]);

  await page.getByRole('checkbox', { name: /Wall/ }).uncheck();
  await expect.poll(async () => (await colourAt(page, pixelOf(71, 127)))[3]).toBe(0);
});

test('a click picks the entity, and disabled ones appear when asked for', async ({
  page,
  site,
}) => {
  await site.startGame();
  await site.open({ x: 40, y: 40, zoom: 7 });
  await canvasOf(page).click({ position: (await settled(site)).pixelOf(105.4, 45) });
  await expect(page.locator('#entity-id')).toHaveText(BOB);
  await page.getByLabel('With disabled entities').check();
  const { pixelOf } = await settled(site);
  await expectColour(page, pixelOf(15, 15), page.locator('[data-layer="Spot"] .swatch'));
  await canvasOf(page).click({ position: pixelOf(15, 15) });
  await expect(page.locator('#entity-id')).toHaveText(SLEEPER);
});

test('a search leads to an entity, and the map follows it as it moves', async ({ page, site }) => {
  await site.startGame();
  await site.open();
  await settled(site);
  await page.getByRole('combobox', { name: 'Search' }).fill('PLAYER23');
  const found = site.shell("SELECT text FROM Name WHERE text LIKE '%player23%' ORDER BY entity");
  await expect(page.locator('#search-hits .value')).toHaveText(found.map(({ text }) => text));
  await page.getByRole('combobox', { name: 'Search' }).fill('runn');
  await page.getByRole('option', { name: /runner/ }).click();
  await expect(page.locator('#entity-id')).toHaveText(RUNNER);
  await page.getByRole('link', { name: 'Follow' }).click();
  const start = site.steps / 16;
  await expect.poll(() => Number(site.view().x)).toBeGreaterThan(start + 0.5);
  await site.pause();
  const [x, y] = site.shell(`get ${RUNNER}`)[0]['Spot.at'].map(Number);
  await expect
    .poll(() => Math.hypot(site.view().x - x, site.view().y - y) * site.view().zoom)
    .toBeLessThan(0.5);
  await canvasOf(page).press('ArrowUp');
  await expect(page.getByRole('link', { name: 'Follow', exact: true })).toBeVisible();
});

test('a 3D layer is seen on the chosen plane', async ({ page, site }) => {
  await site.startGame();
  await site.open();
  const above = await settled(site);
  await page.getByLabel('Plane').selectOption('xz');
  const { pixelOf } = await settled(site, above);
  await expect(countOf(page, 'Spot')).toHaveText('2D');
  const [{ entity, ball_x: x, ball_z: z }] = site.shell('SELECT * FROM Cloud LIMIT 1 OFFSET 4');
  await expectColour(
    page,
    pixelOf(Number(x) + 3, Number(z) + 3),
    page.locator('[data-layer="Cloud"] .swatch'),
  );
  await canvasOf(page).click({ position: pixelOf(x, z) });
  await expect(page.locator('#entity-id')).toHaveText(entity);
});

test('a crowd is drawn as density, and can still be picked', async ({ page, site }) => {
  await site.startTowns();
  await site.open();
  const { pixelOf } = await settled(site);
  await expect(page.locator('#map-note')).toContainText('density');
  await expect(countOf(page, 'Position')).toHaveText('30,000');
  // In the middle town, but off the grid's lines.
  await expectColour(page, pixelOf(150, 150), page.locator('[data-layer="Position"] .swatch'));
  await site.server.stop();
  await site.pause();
  const { x, y } = pixelOf(4000, 2000);
  await canvasOf(page).click({ position: { x: Math.round(x), y: Math.round(y) } });
  const { zoom } = site.view();
  const point = [4000 + (Math.round(x) - x) / zoom, 2000 - (Math.round(y) - y) / zoom];
  await expect(page.locator('#entity-id')).toHaveText(
    site.shell(`nearest Position ${point} 1`)[0].entity,
  );
});

test('the keyboard alone reaches the map, an entity and every screen', async ({ page, site }) => {
  await site.startGame();
  await site.open({ x: 45, y: 45, zoom: 8 });
  let view = await settled(site);
  await page.keyboard.press('1');
  await page.keyboard.press('ArrowRight');
  view = await settled(site, view);
  await page.keyboard.press('+');
  expect(await settled(site, view)).toMatchObject({ x: 55, y: 45, zoom: 16 });
  await page.keyboard.press('Enter');
  await expect(page.locator('#entity-id')).toHaveText(ALICE);
  await page.keyboard.press('Escape');
  await expect(page.locator('#inspector')).toBeHidden();
  await page.keyboard.type('/rex\n');
  await expect(page.locator('#inspector h2')).toContainText('rex');
  for (const [key, screen] of [
    ['2', '#tables'],
    ['4', '#health'],
    ['3', '#sql'],
  ]) {
    await page.keyboard.press(key);
    await expect(page.locator(screen)).toBeVisible();
  }
  await page.keyboard.type('SELECT 6 * 7');
  await page.keyboard.press('Control+Enter');
  await expect(page.locator('#sql-rows tbody')).toHaveText('42');
  await page.goBack();
  await page.goBack();
  await expect(page.locator('#health')).toBeVisible();
});

test('the last layer can be hidden', async ({ page, site }) => {
  await site.startGame();
  await site.open({ layers: '-Wall,-Cloud' });
  await expect(countOf(page, 'Spot')).toHaveText('243');
  await page.getByRole('checkbox', { name: /^Spot/ }).uncheck();
  await expect(countOf(page, 'Spot')).toHaveText('');
  await expect(page.locator('#map-note')).toBeHidden();
});

test('a map that is left while it aims is still aimed well', async ({ page, site }) => {
  await site.startGame();
  await site.open();
  const first = await settled(site);
  await page.route('**/extent?*', async (route) => {
    await page.keyboard.press('2');
    await expect(page.locator('#table-rows th').first()).toBeVisible();
    await route.continue();
  });
  await canvasOf(page).press('0');
  await expect.poll(() => site.view().tab === 'tables' && site.view().zoom).toBeTruthy();
  expect(site.view().zoom / first.zoom).toBeCloseTo(1, 0);
});
