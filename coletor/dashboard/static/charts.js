import { byId, clock, dollars, duration, el, short } from './dom.js';

const SIZE = 100;
const LEAST_SPAN_SECONDS = 60;
const perSecond = (rate) => `${short(rate)}/s`;

// A line is [field of a moment, label]. The first one is filled, and gives the headline.
const CHARTS = [
  { title: 'Throughput', format: perSecond, lines: [['completion_rate', 'out'], ['arrival_rate', 'in']] },
  { title: 'Queue', format: short, whole: true, lines: [['waiting', 'waiting']] },
  { title: 'Oldest waiting', format: duration, hasSla: true, lines: [['oldest_seconds', 'age']] },
  { title: 'Nodes', format: short, whole: true, lines: [['ready_nodes', 'ready'], ['nodes', 'in all']] },
  { title: 'CPU credits', format: short, optional: true, lines: [['credits', 'balance']] },
  { title: 'Spend an hour', format: dollars, optional: true, lines: [['usd_per_hour', 'rate']] },
];

let pointer = null; // how far across a chart the mouse is, from 0 to 1

export function drawCharts(moments, crawl) {
  const shown = CHARTS.filter(({ optional, lines }) =>
    !optional || moments.some((moment) => moment[lines[0][0]]));
  const box = byId('charts');
  box.className = shown.length > 4 ? 'many' : '';
  box.replaceChildren(...shown.map((chart) => figure(chart, moments, crawl)));
  box.onpointermove = box.onpointerleave = (event) => {
    const { clientX: x, clientY: y } = event;
    const plot = [...box.querySelectorAll('.plot')].map((each) => each.getBoundingClientRect())
      .find(({ left, right, top, bottom }) => x >= left && x <= right && y >= top && y <= bottom);
    pointer = plot && event.type === 'pointermove' ? (x - plot.left) / plot.width : null;
    drawCharts(moments, crawl);
  };
}

function figure(chart, moments, crawl) {
  const end = moments.at(-1).at;
  const start = Math.min(moments[0].at, end - LEAST_SPAN_SECONDS);
  const sla = chart.hasSla && crawl.sla_seconds;
  const values = chart.lines.flatMap(([field]) => moments.map((moment) => moment[field] ?? 0));
  const top = roundUp(Math.max(sla || 0, ...values), chart);
  const x = (at) => ((at - start) / (end - start)) * SIZE;
  const y = (value) => SIZE - (value / top) * SIZE;
  const pointed = pointer === null ? end : start + pointer * (end - start);
  const moment = moments.findLast((each) => each.at <= pointed) ?? moments[0];

  const picture = svg('svg', { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: 'none', role: 'img' });
  picture.ariaLabel = `${chart.title}, from ${clock(start)} to ${clock(end)}`;
  const draw = (className, d) => picture.append(svg('path', { class: className, d }));
  draw('grid', `M0 0H${SIZE}M0 ${SIZE / 2}H${SIZE}M0 ${SIZE}H${SIZE}`);
  for (const [place, [field]] of [...chart.lines.entries()].reverse()) {
    const known = moments.filter((each) => each[field] !== null);
    const path = known.map((each) => `${x(each.at).toFixed(2)} ${y(each[field]).toFixed(2)}`).join('L');
    if (!place) draw('area', `M${x(known[0].at)} ${SIZE}L${path}V${SIZE}Z`);
    draw(`line line${place}`, `M${path}`);
  }
  if (sla) draw('line sla', `M0 ${y(sla)}H${SIZE}`);
  if (pointer !== null) draw('cursor', `M${x(moment.at)} 0V${SIZE}`);

  const reading = (field) => (moment[field] === null ? '–' : chart.format(moment[field]));
  const [[field], ...others] = chart.lines;
  const keys = others.map(([other, label]) => el('span', 'key line1', `${reading(other)} ${label}`));
  if (sla) keys.push(el('span', 'key sla', `SLA ${duration(sla)}`));
  const title = chart.title === 'Nodes' && !crawl.scaler ? 'Workers' : chart.title;
  const label = others.length ? el('small', '', ` ${chart.lines[0][1]}`) : null;
  return el('figure', 'card',
    el('figcaption', '', title),
    el('div', 'reading', el('b', sla && moment[field] > sla ? 'bad' : '', reading(field), label), ...keys),
    el('div', 'plot', el('span', 'top', chart.format(top)), picture),
    el('div', 'axis', el('span', '', clock(start)), el('span', '', clock(moment.at))));
}

function roundUp(highest, { whole, hasSla }) {
  const unit = (hasSla && [86400, 3600, 60].find((size) => highest >= 2 * size)) || 1;
  const wanted = Math.max((highest / unit) * 1.05, whole ? 2 : 0) || 1;
  const power = 10 ** Math.floor(Math.log10(wanted));
  const steps = whole && power < 10 ? [2, 4, 6, 8, 10] : [1, 1.5, 2, 3, 4, 6, 8, 10];
  return unit * power * steps.find((step) => step * power >= wanted);
}

function svg(tag, attributes) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
