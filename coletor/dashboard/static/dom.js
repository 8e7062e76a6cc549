// Elements are built from text nodes only: no string is ever read as markup.

export const byId = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

// What did not change is left alone, and so is what the reader has selected or is about to press.
export function fill(id, ...children) {
  const target = byId(id);
  const fresh = target.cloneNode(false);
  fresh.append(...children.filter(Boolean));
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && target.contains(selection.anchorNode);
  if (!isSelected && !fresh.isEqualNode(target)) target.replaceChildren(...fresh.childNodes);
}

// Controls and direction marks would let crawled text disguise itself.
export const plain = (text) =>
  String(text).replace(/[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, ' ');

export function link(url, ...children) {
  if (!/^https?:\/\//i.test(url)) return el('span', '', ...children);
  const anchor = el('a', '', ...children);
  return Object.assign(anchor, { href: url, target: '_blank', rel: 'noopener noreferrer' });
}

export function clipped(className, text) {
  return Object.assign(el('span', `clip ${className}`, plain(text)), { title: plain(text) });
}

// A column is [heading, class].
export function table(columns, rows) {
  const row = (tag, cells) => el('tr', '', ...cells.map((cell, i) => el(tag, columns[i][1], cell)));
  const head = el('thead', '', row('th', columns.map(([heading]) => heading)));
  return el('table', '', head, el('tbody', '', ...rows.map((cells) => row('td', cells))));
}

export const nothing = (...children) => el('p', 'nothing', ...children);

export const count = (number) => number.toLocaleString('en');
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
export const short = (number) =>
  number.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 });
export const dollars = (usd) => `US$ ${short(usd)}`;

export function duration(seconds) {
  for (const [unit, size] of [['d', 86400], ['h', 3600], ['min', 60]]) {
    if (seconds >= 2 * size) return `${+(seconds / size).toFixed(seconds < 10 * size)} ${unit}`;
  }
  return `${+seconds.toFixed(seconds >= 10 ? 0 : seconds >= 1 ? 1 : 2)} s`;
}

// The time of day, or the day if it is not within the last 24 hours.
export function clock(time) {
  const date = new Date(typeof time === 'number' ? time * 1000 : time);
  if (Number.isNaN(+date)) return '';
  return Date.now() - date < 864e5 ? date.toLocaleTimeString('en-GB') : date.toLocaleDateString('sv');
}
