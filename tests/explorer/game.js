// The world that most tests look at, as a schema file and the shell's commands.

const string = (name, length) => ({ name, type: 'string', length });
const spatial = (name, type, more = {}) => ({ name, type, spatial: more });

export const SCHEMA = {
  components: [
    { name: 'Name', fields: [string('text', 64)] },
    {
      name: 'Wallet',
      fields: [
        { name: 'gold', type: 'i64' },
        { name: 'serial', type: 'u64' },
        { name: 'team', type: 'u8' },
      ],
    },
    { name: 'Spot', storage: 'single_version', fields: [spatial('at', 'vec2f')] },
    { name: 'Wall', fields: [spatial('box', 'aabb2f', { mode: 'static' })] },
    { name: 'Cloud', fields: [spatial('ball', 'sphere3d')] },
    { name: 'Bio', list: { of: 'text', max: 200 } },
    {
      name: 'Bag',
      list: { max: 9 },
      fields: [
        { name: 'item', type: 'u32' },
        { name: 'giver', type: 'entity', on_destroy: 'clear' },
      ],
    },
    { name: 'Aim', fields: [{ name: 'target', type: 'entity' }] },
    { name: 'Frozen' },
  ],
  archetypes: [
    { name: 'Player', lasting: true, components: ['Name', 'Wallet', 'Spot', 'Bio', 'Bag'] },
    { name: 'Walls', components: ['Wall'] },
    { name: 'Clouds', components: ['Cloud'] },
    { name: 'Pet', components: ['Name', 'Aim'] },
  ],
};

export const MARKUP = `<img src=x onerror="document.title='hit'"></span>'--`;
export const [ALICE, BOB, RUNNER, PET, SLEEPER] = ['1', '2', '3', '4', '5'];

export const POPULATION = [
  'begin --note "the start"',
  'spawn Player Name.text="alice" Wallet.gold=9007199254740993 Wallet.serial=18446744073709551615 Wallet.team=1 Spot.at=55,45 Bio="Likes maps" as alice',
  `spawn Player Name.text=${JSON.stringify(MARKUP)} Bio=${JSON.stringify(MARKUP)} Wallet.gold=-9223372036854775807 Wallet.serial=18446744073709551614 Spot.at=105,45 Bag=[{"item": 7, "giver": "$alice"}, {"item": 8}] as bob`,
  'spawn Player Name.text="runner" Spot.at=0,-20 as runner',
  'spawn Pet Name.text="rex" Aim.target=$bob as pet',
  'spawn Player Name.text="sleeper" Spot.at=15,15 as sleeper',
  'reparent $pet $alice',
  'add $alice Frozen',
  'disable $sleeper',
  ...Array.from(
    { length: 240 },
    (_, at) =>
      `spawn Player Name.text="player${at}" Wallet.gold=${(at * 37) % 101} Wallet.team=${at % 3} Spot.at=${(at % 20) * 10},${Math.floor(at / 20) * 10}`,
  ),
  ...Array.from(
    { length: 4 },
    (_, at) => `spawn Walls Wall.box=${at * 50},120,${at * 50 + 40},135`,
  ),
  ...Array.from({ length: 6 }, (_, at) => `spawn Clouds Cloud.ball=${at * 30},160,${at * 25},6`),
  'commit',
];
