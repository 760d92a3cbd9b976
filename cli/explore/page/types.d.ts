// What the explorer's requests give. The C files beside this folder make them.

/** See cli/output/cells.h. */
type Cell = null | string | Cell[] | { count: number; fields: string[]; items: Cell[][] };

interface Rows {
  columns: string[];
  rows: Cell[][];
  isCut?: boolean;
  remarks?: string;
}

/** Times are in microseconds since 1970. */
interface State {
  name: string;
  path: string;
  server: 'live' | 'silent' | 'stopped' | 'unknown';
  tick: string;
  sequence: string;
  time: number;
  entities: number;
  schema: string;
  version: string;
  historyError: string | null;
  keepsHistory: boolean;
  oldestTime: number;
}

type Kind = 'text' | 'bytes' | 'list' | 'entity' | 'bool' | 'u64' | 'whole' | 'real';

interface Layer {
  name: string;
  shape: 'point' | 'box' | 'sphere' | 'pose';
  dimensions: number;
  isStatic: boolean;
  isTransient: boolean;
}

interface ColourField {
  name: string;
  field: string;
  part: number;
  kind: Kind;
}

interface Column {
  name: string;
  /** Of a built-in component, in the table of an archetype. */
  isBuiltIn?: boolean;
  kind: Kind;
}

interface Table {
  name: string;
  isArchetype: boolean;
  hasItems: boolean;
  hasDisabledColumn: boolean;
  /** After `entity`. */
  columns: Column[];
}

interface Schema extends Rows {
  layers: Layer[];
  colourFields: ColourField[];
  tables: Table[];
}

interface Place {
  layer: string;
  min: number[];
  max: number[];
}

interface Identity {
  id: string;
  isAlive: boolean;
  archetype: string | null;
  label: string;
}

interface Links {
  count: number;
  links: (Identity & { field: string | null })[];
}

interface Component {
  name: string;
  storage: string;
  isList: boolean;
  fields: { name: string; key: string; value: Cell }[];
}

/** One that is not alive has only `referrers`. */
interface Entity extends Identity {
  tick: string;
  disabled?: string | null;
  components?: Component[];
  places?: Place[];
  parent?: Links;
  children?: Links;
  references?: Links;
  referrers: Links;
}

interface MapLayer {
  name: string;
  count: number;
  isDense: boolean;
  /** In `binary`. See cli/explore/map.c. */
  offset: number;
}

interface MapAnswer {
  tick: string;
  centre: [number, number];
  places: Place[];
  layers: MapLayer[];
  distinct: { number: number; value: Cell }[];
  hasMore: boolean;
  low: number | null;
  high: number | null;
  binary: ArrayBuffer;
}

/** The figures by name. One with a label is an object, by subject. */
type Sample = { time: number } & Record<string, number | Record<string, number>>;

interface Answers {
  state: State;
  schema: Schema;
  counts: { counts: [string, number][] };
  extent: { places: Place[]; plane: string };
  map: MapAnswer;
  entity: Entity;
  sql: Rows & { tick: string };
  history: Rows & { since: number; hidden: number };
  figures: { samples: Sample[] };
}
