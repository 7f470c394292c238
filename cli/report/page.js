// Shows the audit log that is embedded in the page. A guest chose most of its texts, so they become only text nodes.
'use strict';

/** @typedef {Record<string, any>} Entry A line of the log. */
/** @typedef {'' | 'warning' | 'alarm'} Tone */
/** @typedef {{cells: string[], tone: Tone, evidence?: [string, string][], text?: string}} Row */
/** @typedef {{name: string, columns: string[], rows: Row[]}} View */
/**
 * @typedef {{pid: number, started: number, commands: string[], children: Process[], status?: number, tone: Tone}} Process
 */

const PAGE_ROWS = 200, ACTIVITY_BARS = 120, DEEPEST_INDENT = 40, LONGEST_CELL = 4000, MOST_NAMES = 3;
const SEVERITIES = ['critical', 'high', 'medium', 'low'];

/* Text and elements */

/**
 * Spells out controls, and the marks that reorder or hide what follows.
 * @param {unknown} value
 */
function shown(value) {
  return String(value ?? '').replace(/[\p{Cc}\p{Cf}\u2028\u2029]/gu,
    mark => `\\u{${Number(mark.codePointAt(0)).toString(16)}}`);
}

/** @param {unknown} value @returns {any[]} */
const listOf = value => Array.isArray(value) ? value.filter(item => item !== null) : [];
/** @param {string} id */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {number} count */
const counted = count => count.toLocaleString('en');

/** @param {HTMLElement} parent @param {string} tag */
function add(parent, tag, text = '', className = '') {
  const node = parent.appendChild(document.createElement(tag));
  node.textContent = text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text;
  node.className = className;
  return node;
}

/* The log */

/** @param {string} line @returns {Entry[]} */
function parseLine(line) {
  try {
    const entry = JSON.parse(line.trim());
    return entry.event ? [entry] : [];
  } catch {
    return []; // a blank line, or the last of a run that was killed
  }
}

const events = String(byId('log').textContent).split('\n').flatMap(parseLine);
const startTime = Date.parse(events[0].time);

/** @param {Entry} entry */
const seconds = entry => (Date.parse(entry.time) - startTime) / 1000 || 0;
/** @param {Entry} entry */
const who = entry => `${shown(entry.process)} (${shown(entry.pid)})`;

/**
 * It begins with the program that really ran, since the first argument can be anything.
 * @param {Entry} entry
 */
function commandOf(entry) {
  return [entry.path, ...listOf(entry.arguments).slice(1)].map(shown)
    .map(word => /^\S+$/.test(word) ? word : `'${word}'`).join(' ');
}

/** @param {Entry} entry @returns {Tone} */
function toneOf(entry) {
  if (entry.event === 'finding') return 'alarm';
  return entry.event === 'limit' || (entry.event === 'denied' && !entry.routine) ? 'warning' : '';
}

/** @param {Entry} entry */
function detailOf(entry) {
  if (entry.event === 'exec') return commandOf(entry);
  if (entry.event === 'finding') return `${shown(entry.rule)}: ${shown(entry.call)}`;
  return Object.keys(entry)
    .filter(key => !['time', 'event', 'pid', 'process', 'routine'].includes(key) && shown(entry[key]))
    .map(key => key === 'path' ? shown(entry.path) : `${shown(key)}=${shown(entry[key])}`).join(' ');
}

/* The rows of each view */

/** @param {Entry} frame */
function frameText(frame) {
  const place = frame.module ? `${shown(frame.module)}+${shown(frame.offset)}` : shown(frame.address);
  return frame.function ? `${shown(frame.function)}  ${place}` : place;
}

/** @param {Entry} finding @returns {Row} */
function findingRow(finding) {
  const file = finding.file || {};
  /** @type {[string, string][]} */
  const evidence = [
    ['target', shown(finding.target)],
    ['call', shown(finding.call)],
    ['stopped by', shown(finding.stopped_by)],
    ['ancestry', listOf(finding.ancestry).map(who).join(' < ')],
    ['SHA-256', shown(file.sha256)],
    ['xxHash', shown(file.xxh64)],
    ['backtrace', listOf(finding.backtrace).map(frameText).join('\n')],
  ];
  return {
    cells: [shown(finding.severity), shown(finding.rule), shown(finding.attack),
      `At ${seconds(finding).toFixed(3)} s, ${who(finding)} ${shown(finding.summary)}.`],
    tone: ['critical', 'high'].includes(finding.severity) ? 'alarm' : 'warning',
    evidence: evidence.filter(([, text]) => text),
  };
}

function findingRows() {
  return events.filter(entry => entry.event === 'finding')
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity)).map(findingRow);
}

function processTree() {
  /** @type {Process[]} */
  const roots = [];
  /** @type {Map<number, Process>} */
  const living = new Map();
  /** @param {number} pid @param {Process | undefined} parent @param {Entry} entry */
  const begin = (pid, parent, entry) => {
    /** @type {Process} */
    const process = { pid, started: seconds(entry), commands: [], children: [], tone: '' };
    (parent ? parent.children : roots).push(process);
    living.set(pid, process);
    return process;
  };

  for (const entry of events) {
    const process = living.get(entry.pid);
    if (entry.event === 'fork') begin(entry.child, process, entry);
    if (entry.event === 'exec')
      (process ?? begin(entry.pid, living.get(entry.parent), entry)).commands.push(commandOf(entry));
    if (entry.event === 'finding' && process) process.tone = 'alarm';
    if (entry.event === 'exit' && process) {
      process.status = entry.exit_code;
      living.delete(entry.pid);
    }
  }
  return roots;
}

// Without recursion, since a guest decides how deep the tree is.
function processRows() {
  /** @type {Row[]} */
  const rows = [];
  const stack = processTree().reverse().map(process => ({ process, depth: 0 }));

  for (let next = stack.pop(); next; next = stack.pop()) {
    const { process, depth } = next;
    const indent = depth ? `${'  '.repeat(Math.min(depth, DEEPEST_INDENT) - 1)}└ ` : '';
    const text = process.commands.join('  →  ') || '(a fork of its parent)';
    const cells = [shown(process.pid), process.started.toFixed(3), shown(process.status), indent + text];
    rows.push({ cells, tone: process.tone });
    for (const child of process.children.reverse()) stack.push({ process: child, depth: depth + 1 });
  }
  return rows;
}

/** @returns {Row[]} */
function timelineRows() {
  return events.map(entry => ({
    cells: [seconds(entry).toFixed(3), shown(entry.event), who(entry), detailOf(entry)], tone: toneOf(entry),
  }));
}

/**
 * One row for each thing that `subjectsOf` finds in the events: what was done to it, how often and by whom. What was
 * refused comes first, and what was only read or probed for comes last.
 * @param {(entry: Entry) => string[]} subjectsOf @returns {Row[]}
 */
function groupedRows(subjectsOf) {
  /** @type {Map<string, {kinds: Set<string>, users: Set<string>, count: number, tone: Tone}>} */
  const groups = new Map();

  for (const entry of events) {
    for (const subject of subjectsOf(entry)) {
      const group = groups.get(subject) || { kinds: new Set(), users: new Set(), count: 0, tone: '' };
      groups.set(subject, group);
      group.kinds.add(entry.event);
      group.users.add(entry.process);
      group.count++;
      group.tone ||= toneOf(entry);
    }
  }
  /** @param {Set<string>} set */
  const names = set => [...set].slice(0, MOST_NAMES).map(shown).join(', ') + (set.size > MOST_NAMES ? ', …' : '');
  return [...groups].map(([subject, { kinds, users, count, tone }]) => ({
    cells: [names(kinds), counted(count), names(users), shown(subject)],
    tone,
    rank: tone ? 0 : [...kinds].every(kind => kind === 'open' || kind === 'denied') ? 2 : 1,
  })).sort((a, b) => a.rank - b.rank);
}

/** @param {Entry} entry @returns {string[]} */
function pathsOf(entry) {
  if (entry.event === 'denied') return String(entry.target).startsWith('/') ? [entry.target] : [];
  return ['open', 'write', 'unlink', 'rename'].includes(entry.event) ? [entry.path, entry.to].filter(Boolean) : [];
}

/** @param {Entry} entry @returns {string[]} */
function peersOf(entry) {
  const operation = entry.event === 'denied' ? entry.operation : entry.event;
  const hasPeer = ['resolve', 'connect', 'connect_failed', 'listen'].includes(operation);
  return hasPeer ? [entry.name || entry.target || entry.address] : [];
}

/** @type {View[]} */
const views = [
  { name: 'Findings', columns: ['Severity', 'Rule', 'ATT&CK', 'Evidence'], rows: findingRows() },
  { name: 'Processes', columns: ['Pid', 'Started', 'Status', 'Command'], rows: processRows() },
  { name: 'Timeline', columns: ['Seconds', 'Event', 'Process', 'Details'], rows: timelineRows() },
  { name: 'Files', columns: ['What', 'Times', 'By', 'Path'], rows: groupedRows(pathsOf) },
  { name: 'Connections', columns: ['What', 'Times', 'By', 'Peer'], rows: groupedRows(peersOf) },
];

/* The screen. Only a page of rows is in the document until more are asked for. */

const searchBox = /** @type {HTMLInputElement} */ (byId('search'));
const tabs = views.map(view => ({ view, matches: view.rows, button: add(byId('tabs'), 'button') }));
let current = tabs.find(tab => tab.matches.length) || tabs[0];

/** @param {Row} row */
function showRow(row) {
  const line = add(byId('rows'), 'tr', '', row.tone);
  const cells = row.cells.map(cell => add(line, 'td', cell));

  if (!row.evidence) return;
  const list = add(cells[cells.length - 1], 'dl');
  for (const [label, text] of row.evidence) {
    add(list, 'dt', label);
    add(list, 'dd', text);
  }
}

function showMore() {
  const from = byId('rows').childElementCount, total = current.matches.length;
  const to = Math.min(from + PAGE_ROWS, total);

  current.matches.slice(from, to).forEach(showRow);
  byId('count').textContent = total ? `${counted(to)} of ${counted(total)} shown.` : 'None.';
  byId('more').hidden = to === total;
}

function showCurrent() {
  for (const tab of tabs) {
    tab.button.textContent = `${tab.view.name} (${counted(tab.matches.length)})`;
    tab.button.setAttribute('aria-pressed', String(tab === current));
  }
  byId('head').replaceChildren();
  byId('rows').replaceChildren();
  current.view.columns.forEach(column => add(byId('head'), 'th', column));
  showMore();
}

/** @param {Row} row */
function searchText(row) {
  row.text ??= [...row.cells, ...(row.evidence || []).map(([, text]) => text)].join(' ').toLowerCase();
  return row.text;
}

function search() {
  const words = searchBox.value.toLowerCase().split(/\s+/).filter(Boolean);

  for (const tab of tabs)
    tab.matches = tab.view.rows.filter(row => words.every(word => searchText(row).includes(word)));
  showCurrent();
}

function showSummary() {
  const [start, command, end] = ['start', 'exec', 'end'].map(kind => events.find(entry => entry.event === kind));
  const ending = end
    ? `Ended after ${Number(end.wall_seconds).toFixed(2)} s with status ${shown(end.exit_code)} (${shown(end.reason)}).`
    : 'The log has no end: the run was killed, or is still going.';

  if (start?.name) document.title = byId('title').textContent = `Sandbox ${shown(start.name)}`;
  if (command) add(byId('command'), 'span', commandOf(command));
  byId('summary').textContent =
    `${counted(events.length)} events from ${shown(events[0].time).slice(0, 19).replace('T', ' ')} UTC. ${ending}`;
}

function showActivity() {
  const bars = Array.from({ length: ACTIVITY_BARS }, () => ({ count: 0, hasFinding: false }));
  const duration = events.reduce((latest, entry) => Math.max(latest, seconds(entry)), 0.001);

  for (const entry of events) {
    const bar = bars[Math.round(Math.max(seconds(entry), 0) / duration * (ACTIVITY_BARS - 1))];
    bar.count++;
    bar.hasFinding ||= entry.event === 'finding';
  }
  const most = Math.max(...bars.map(bar => bar.count));
  for (const bar of bars) {
    const node = add(byId('activity'), 'div', '', bar.hasFinding ? 'alarm' : '');
    node.style.height = `${Math.sqrt(bar.count / most) * 100}%`;
    node.title = `${counted(bar.count)} events`;
  }
  byId('duration').textContent = `${duration.toFixed(3)} s`;
}

for (const tab of tabs) {
  tab.button.addEventListener('click', () => {
    current = tab;
    showCurrent();
  });
}
byId('more').addEventListener('click', showMore);
searchBox.addEventListener('input', search);
showSummary();
showActivity();
showCurrent();
