// The SQL that the tables and the search are made of. What a person types goes in only as a literal.

/** In characters, which leaves room in a statement for the rest. */
const MOST_NAMES = 30000;

/** @param {string} name */
export function quoteName(name) {
  return `"${name.replaceAll('"', '""')}"`;
}

/** @param {string} text */
export function quoteText(text) {
  return `'${text.replaceAll("'", "''")}'`;
}

/**
 * @param {string} column
 * @param {string} text
 */
export function contains(column, text) {
  // SQLite's lower() and LIKE know only ASCII's cases.
  const classOf = (/** @type {string} */ letter) => {
    const cases = new Set([letter, letter.toLowerCase(), letter.toUpperCase()]);
    const single = [...cases].filter((each) => [...each].length === 1);
    return single.length > 1 || '*?['.includes(letter) ? `[${single.join('')}]` : letter;
  };
  return `${column} GLOB ${quoteText(`*${[...text].map(classOf).join('')}*`)}`;
}

/** Naming the hidden column is what brings disabled entities in. */
export const WITH_DISABLED = '_disabled IN (0, 1)';

/**
 * @param {Column} column
 * @param {string} operator
 * @param {string} typed
 */
function compare({ name, kind }, operator, typed) {
  const column = quoteName(name);
  if (kind === 'text' || kind === 'list') return `${column} ${operator} ${quoteText(typed)}`;
  if (kind === 'bytes') return `hex(${column}) ${operator} upper(${quoteText(typed)})`;
  if (kind === 'bool' && /^(true|false)$/i.test(typed)) return `${column} ${operator} ${typed}`;
  if (/^[-+]?inf(inity)?$/i.test(typed))
    return `${column} ${operator} ${typed.startsWith('-') ? '-' : ''}9e999`;
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(typed)) {
    throw new Error(
      `${name} is not text. Filter it like ${kind === 'bool' ? 'true or false' : '7, >7, !=7, 1..9 or null'}.`,
    );
  }
  // SQLite's own integers end at 2^63, and it would round what is above.
  const isUnsigned =
    kind === 'u64' &&
    /^\d+$/.test(typed) &&
    BigInt(typed) >= 2n ** 62n &&
    BigInt(typed) < 10n ** 20n;
  return isUnsigned
    ? `substr('${'0'.repeat(19)}' || ${column}, -20) ${operator} '${String(BigInt(typed)).padStart(20, '0')}'`
    : `${column} ${operator} ${typed}`;
}

/**
 * Throws if the filter does not suit the column.
 * @param {Column} column
 * @param {string} filter
 */
function conditionOf(column, filter) {
  const name = quoteName(column.name);
  const [, operator = '', gap, rest] = /^(<=|>=|!=|<|>|=)?(\s*)(.*)$/s.exec(filter) ?? [];
  if (column.kind === 'text' || column.kind === 'list' || column.kind === 'bytes') {
    // A text may well start with an operator's sign.
    return gap === ''
      ? contains(column.kind === 'bytes' ? `hex(${name})` : name, filter)
      : compare(column, operator, rest);
  }
  // SQLite reads NaN as NULL.
  if (/^(null|none|nan)$/i.test(rest)) return `${name} IS ${operator === '!=' ? 'NOT ' : ''}NULL`;
  const range = operator === '' ? /^(.+?)\s*\.\.\s*(.+)$/.exec(rest) : null;
  return range === null
    ? compare(column, operator || '=', rest)
    : `${compare(column, '>=', range[1])} AND ${compare(column, '<=', range[2])}`;
}

/**
 * @param {Table} table
 * @param {boolean} withDisabled
 * @returns {Column[]}
 */
export function columnsOf(table, withDisabled) {
  /** @type {Column[]} */
  const last = withDisabled && table.hasDisabledColumn ? [{ name: '_disabled', kind: 'bool' }] : [];
  // A pose's 24 columns would push the user's own out of sight.
  const own = [...table.columns].sort((a, b) => Number(a.isBuiltIn) - Number(b.isBuiltIn));
  return [{ name: 'entity', kind: 'entity' }, ...own, ...last];
}

/**
 * A sort or a filter of a column that the table no longer has is passed over.
 * @param {Table} table
 * @param {{sort: string, filters: URLSearchParams, withDisabled: boolean}} chosen
 */
export function statementsOf(table, { sort, filters, withDisabled }) {
  const columns = columnsOf(table, withDisabled);
  const conditions = columns.flatMap((column) => {
    const filter = filters.get(column.name)?.trim();
    return filter ? conditionOf(column, filter) : [];
  });
  const sorted = columns.find(({ name }) => name === sort.replace(/^-/, ''));
  const order = [
    ...(sorted ? [`${quoteName(sorted.name)}${sort.startsWith('-') ? ' DESC' : ''}`] : []),
    // A plain scan is in this order already. Otherwise it keeps the pages from overlapping.
    ...(sorted || conditions.length > 0 ? ['entity', ...(table.hasItems ? ['position'] : [])] : []),
  ];
  const hasDisabled = withDisabled && table.hasDisabledColumn;
  const tests = hasDisabled ? [...conditions, WITH_DISABLED] : conditions;
  const source = `FROM ${quoteName(table.name)}${tests.length > 0 ? ` WHERE ${tests.join(' AND ')}` : ''}`;
  const names = columns.map(({ name }) => quoteName(name)).join(', ');
  const isReordered = table.columns.some(({ isBuiltIn }) => isBuiltIn) && names.length < MOST_NAMES;
  const picked = isReordered ? names : hasDisabled ? '*, _disabled' : '*';
  return {
    rows: `SELECT ${picked} ${source}${order.length > 0 ? ` ORDER BY ${order.join(', ')}` : ''}`,
    /** Null if there is a row for each of the table's entities. */
    count: conditions.length > 0 || table.hasItems ? `SELECT count(*) ${source}` : null,
  };
}
