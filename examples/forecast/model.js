// A forecaster exported by kigi 0.1.0. It is an ES module with no dependencies.
// Call forecast(history, future) with arrays of rows, each an object of raw values by column name.
// Its list of holidays ends with 2036, and it refuses to forecast past that.

export const TIME = "day";
export const TARGET = "sales";
export const BY = [];
export const KNOWN = ["promotion"];
export const HORIZON = 14;
export const COVERAGE = 0.8;
export const HISTORY = 200; // The steps that it reads. Older rows change nothing.

/**
 * Dates are text, or Date objects, which are read in UTC. Bad input throws an Error.
 * @param {object[]} history
 * @param {object[]} [future] TIME, BY and KNOWN for the steps ahead. Rows of `history` with a
 *   blank TARGET serve too.
 * @returns {object[]} A row for each series and step ahead: BY, TIME, forecast, lower and upper.
 */
export function forecast(history, future) {
  return forecast_rows(MODEL, history, future ?? []);
}

/** The steps that `forecast` reads, for a chart: BY, TIME and value. */
export function recent(history) {
  return recent_rows(MODEL, history);
}

const DAY = 86400000000;
const BASELINE = 0;
const SCALE = 1;
const SEASON = 2;
const OTHER_READING = 3;
const FLOOR = 4;
const ALTERNATIVES = 5;
const TRAITS = 21;
const N_RESULTS = 24;
const CLEANED = 6;
const ODD = 7;
const SERIES = 8;
const FILLED = 9;
const LEFTOVER = 10;
const PROFILE = 11;
const CLOSED = 12;
const N_WORK_ROWS = 13;
const YEAR_MEMORY = 0.7;
const WEEK_MEMORY = 0.85;
const SLOPE_SHRINKAGE = 0.35;
const TEMPERING = 0.3;
const SPARSE_TEMPERING = 2;
const LOG_TEMPERING = 0.25;
const MOST_ALTERNATIVE = 10;
const JUMP = 5.5;
const PLAIN_JUMP = 2;
const LEAST_JUMP = 0.1;
const LEAST_CHANGES = 10;
const LEAST_CYCLES = 1.25;
const CAUTION = 1.8;
const OUTLIER = 4;
const SMOOTHED = 200;
const ERROR_MEMORY = 0.985;
const LEVEL_GAINS = [0.03, 0.08, 0.15, 0.25, 0.4, 0.6, 0.8, 1];
const SLOPE_GAINS = [0, 0, 0.03, 0.1, 0.25, 0.6];
const DAMPINGS = [1, 1, 0.98, 0.95, 0.9, 0.8];
const SPARSE_GAIN = 0.25;
const N_TRENDS = 6;
const N_SETTINGS = 48;

function forecast_rows(model, history, future) {
  let rows, series, values;
  rows = [];
  for (series of read_windows(model, history, future)) {
    for (values of forecast_series(model, series)) {
      rows.push(record(model.results, [...series.key, ...values]));
    }
  }
  return rows;
}

function recent_rows(model, history) {
  let series, rows, names, t, end, window, time, value;
  rows = [];
  names = [...model.by, model.time, "value"];
  for (series of read_windows(model, history, [])) {
    [end, window] = series.window;
    for (t = 0; t < window.length; t += 1) {
      time = write_time(model, series.group, ((end + 1) - window.length) + t);
      value = Number.isNaN(window[t][0]) ? null : window[t][0];
      rows.push(record(names, [...series.key, time, value]));
    }
  }
  return rows;
}

function read_windows(model, history, future) {
  let group, everyone, ready, members, series, first, last, longest, latest, row;
  everyone = read_series(model, history, future);
  ready = [];
  for (group of model.groups) {
    members = everyone.filter((series) => series.group === group).map((series) => series);
    [first, last] = whole_steps(model, group, members);
    longest = 0;
    latest = -Infinity;
    for (series of members) {
      series.window = read_window(model, series, first, last);
      if (series.window !== null) {
        longest = Math.max(longest, series.window[1].length);
        latest = Math.max(latest, series.window[0]);
        ready.push(series);
      } else {
        if ((model.known.length > 0) && (series.rows.filter((row) => row[3]).map((row) => row).length > 0)) {
          fail(model.messages.no_history, [note_of(model, series)]);
        }
      }
    }
    if ((members.length > 0) && (longest < group.least_history)) {
      fail(model.messages.short, [longest, group.least_history]);
    }
    for (series of members) {
      series.latest = latest;
    }
  }
  if (ready.length === 0) {
    fail(model.messages.short, [0, model.groups[0].least_history]);
  }
  return in_order(ready);
}

// Rows of `future` come before those of `history` with a blank target.
function known_ahead(model, series, origin) {
  let blank, given, position, trailing, known, values, i, row, time;
  blank = series.rows.filter((row) => Number.isNaN(row[2][0])).map((row) => row);
  given = add_up(model, series, blank.filter((row) => row[3]).map((row) => row));
  trailing = add_up(model, series, blank.filter((row) => !row[3]).map((row) => row));
  known = [];
  for (position = (origin + 1); position < ((origin + model.horizon) + 1); position += 1) {
    values = lookup((lookup(given, position) === null) ? trailing : given, position);
    for (i = 0; i < model.owners.length; i += 1) {
      if ((values === null) || Number.isNaN(values[i + 1])) {
        time = write_time(model, series.group, position);
        fail(model.messages.missing, [model.owners[i], time, note_of(model, series)]);
      }
    }
    known.push(range(model.owners.length).map((i) => values[i + 1]));
  }
  return known;
}

// The results of `forecast_window`, on the history without its effects.
function smoothed(model, series, origin, scaled) {
  let positions, t, phases, work, out, of_logs, group, horizon, end, window, n, adjusted, raw, gap, per_year, effect, own, length, _, at, step;
  group = series.group;
  horizon = model.horizon;
  [end, window] = series.window;
  n = window.length;
  adjusted = [];
  positions = range(n + horizon).map((t) => (t < n) ? ((end + 1) - n) + t : ((origin + 1) - n) + t);
  for (t = 0; t < n; t += 1) {
    [effect, own] = effects_at(model, series, positions[t], scaled[t]);
    if (!group.is_relative) {
      adjusted.push(window[t][0] - (effect * row_of(group.units, series)));
    } else {
      adjusted.push((own < model.least_effect) ? NaN : window[t][0] / Math.exp(effect));
    }
  }
  phases = group.lengths.map((length) => positions.map((at) => phase_at(model, group, at, length)));
  work = range(N_WORK_ROWS).map((_) => filled(group.scratch, 0));
  out = range(N_RESULTS).map((_) => filled(horizon, 0));
  of_logs = range(N_RESULTS).map((_) => filled(horizon, 0));
  raw = window.map((step) => step[0]);
  gap = origin - end;
  per_year = group.per_year;
  forecast_window(raw, adjusted, n, phases, group.lengths, per_year, gap, horizon, work, out, of_logs);
  return out;
}

function correction_at(group, out, h) {
  let trait, features, total, has_alternatives, factor, row;
  total = 0;
  has_alternatives = false;
  for (trait = 0; trait < group.weights.length; trait += 1) {
    factor = (trait === 0) ? 1 : out[(TRAITS + trait) - 1][h];
    for (row = ALTERNATIVES; row < TRAITS; row += 1) {
      total += (factor * group.weights[trait][row - ALTERNATIVES]) * out[row][h];
      has_alternatives = has_alternatives || (out[row][h] !== 0);
    }
  }
  features = range(ALTERNATIVES, N_RESULTS).map((row) => out[row][h]);
  return has_alternatives ? total + sum_of_trees(group.correction_trees, features) : total;
}

// The time, the forecast and its bounds at each step ahead.
function forecast_series(model, series) {
  let last, known, scaled, out, h, group, horizon, end, window, origin, rows, middle, width, other, effect, row, value, step;
  group = series.group;
  horizon = model.horizon;
  [end, window] = series.window;
  origin = group.has_common_end ? series.latest : end;
  rows = [];
  last = group.last_holiday;
  if ((last !== null) && ((floor_divide(local_time_at(model, group, origin + horizon), DAY)) > last)) {
    fail(model.messages.holidays, [date_parts(last * DAY)[0]]);
  }
  known = [...window.map((step) => step[1]), ...known_ahead(model, series, origin)];
  scaled = scaled_inputs(group, known, usual_inputs(series, window));
  out = smoothed(model, series, origin, scaled);
  for (h = 0; h < horizon; h += 1) {
    middle = out[BASELINE][h] + (correction_at(group, out, h) * out[SCALE][h]);
    width = (group.reach * ((((origin - end) + h) + 1) ** group.growth)) * out[SCALE][h];
    other = out[OTHER_READING][h];
    effect = effects_at(model, series, (origin + h) + 1, scaled[window.length + h])[0];
    row = [write_time(model, group, (origin + h) + 1)];
    for (value of [middle, (middle - width) + Math.min(other, 0), (middle + width) + Math.max(other, 0)]) {
      if (group.is_relative) {
        row.push(Math.max(value * Math.exp(effect), out[FLOOR][h]));
      } else {
        row.push(Math.max(value + (effect * row_of(group.units, series)), out[FLOOR][h]));
      }
    }
    rows.push(row);
  }
  return rows;
}

function read_number(model, row, name) {
  let value;
  value = cell(row, name);
  if ((value === null) || (model.blanks.includes(folded(value)))) {
    return NaN;
  }
  if (Number.isNaN(number_of(value))) {
    fail(model.messages.number, [name, value]);
  }
  return number_of(value);
}

// The target and then the inputs, with NaN for a blank.
function read_values(model, row, is_future) {
  let column, values, target, label, own, is_missing;
  values = [NaN];
  target = model.target;
  if (model.counts && (!is_future)) {
    values[0] = ((target === null) || (cell(row, target) !== null)) ? 1 : NaN;
  } else {
    if (!is_future) {
      values[0] = read_number(model, row, target);
    }
  }
  for (column of model.known) {
    label = label_of(cell(row, column.name));
    if (column.labels === null) {
      values.push(read_number(model, row, column.name));
      continue;
    }
    for (own of column.labels) {
      is_missing = (label === "") && (!column.allows_blank);
      values.push(is_missing ? NaN : (label === own) ? 1 : 0);
    }
  }
  return values;
}

function series_of(model, row, found, everyone) {
  let value, series, key, name, fitted, group, index, column;
  key = model.by.map((column) => cell(row, column));
  name = "";
  for (value of key) {
    name += label_of(value) + "\u{1f}";
  }
  series = lookup(found, name);
  if (series === null) {
    fitted = lookup(model.series, name);
    group = 0;
    index = null;
    if (fitted !== null) {
      [key, group, index] = fitted;
    }
    series = { "key": key, "group": model.groups[group], "index": index, "rows": [] };
    store(found, name, series);
    everyone.push(series);
  }
  return series;
}

// Each row becomes its position, time, values, and whether it is of the future.
function read_series(model, history, future) {
  let found, everyone, is_future, row, group, position, values, value, series, time, distance;
  found = mapping([]);
  everyone = [];
  for (is_future of [false, true]) {
    for (row of is_future ? future : history) {
      values = read_values(model, row, is_future);
      value = cell(row, model.time);
      if ((value === null) && Number.isNaN(values[0])) {
        continue;
      }
      series = series_of(model, row, found, everyone);
      time = read_time(model, value);
      group = series.group;
      position = position_of(model, group, time);
      if ((!group.is_monthly) && (group.slots.length > 0)) {
        distance = (clock_at(model, group, position) - time) - offset_at(model, time);
        if (Math.abs(distance) > (floor_divide(group.step, 2))) {
          continue;
        }
      }
      series.rows.push([position, time, values, is_future]);
    }
  }
  return everyone;
}

// The first and the last position. A period that the rows do not fill is left out.
function whole_steps(model, group, members) {
  let series, earliest, latest, row, first, last;
  earliest = Infinity;
  latest = -Infinity;
  for (series of members) {
    for (row of series.rows) {
      if (!Number.isNaN(row[2][0])) {
        earliest = Math.min(earliest, row[1]);
        latest = Math.max(latest, row[1]);
      }
    }
  }
  if (earliest > latest) {
    return [1, 0];
  }
  first = position_of(model, group, earliest);
  last = position_of(model, group, latest);
  if (group.margins !== null) {
    first += ((earliest - time_at(model, group, first)) > group.margins[0]) ? 1 : 0;
    last -= ((time_at(model, group, last + 1) - latest) > group.margins[1]) ? 1 : 0;
  }
  return [first, last];
}

// By position: the total or the mean of the target, and the mean of each input.
function add_up(model, series, rows) {
  let sums, steps, group, position, _, values, i, totals, counts, is_mean;
  sums = mapping([]);
  steps = mapping([]);
  group = series.group;
  for ([position, _, values, _] of rows) {
    if (lookup(sums, position) === null) {
      store(sums, position, [filled(values.length, 0), filled(values.length, 0)]);
      store(steps, position, filled(values.length, NaN));
    }
    [totals, counts] = lookup(sums, position);
    for (i = 0; i < values.length; i += 1) {
      if (!Number.isNaN(values[i])) {
        totals[i] = totals[i] + values[i];
        counts[i] = counts[i] + 1;
        is_mean = (i > 0) || group.is_mean;
        lookup(steps, position)[i] = totals[i] / (is_mean ? counts[i] : 1);
      }
    }
    if ((counts[0] > 1) && (group.margins === null)) {
      fail(model.messages.repeated, [write_time(model, group, position), note_of(model, series)]);
    }
  }
  return steps;
}

function note_of(model, series) {
  let note, i;
  note = "";
  for (i = 0; i < model.by.length; i += 1) {
    note += ((((i === 0) ? " (" : ", ") + model.by[i]) + " = ") + label_of(series.key[i]);
  }
  return (note === "") ? note : note + ")";
}

// The last position, and the values of the steps up to it. None without any.
function read_window(model, series, first, last) {
  let rows, row, position, group, start, end, steps, window, known, values, value, i;
  group = series.group;
  start = Infinity;
  end = -Infinity;
  rows = series.rows.filter((row) => (!row[3]) && (first <= row[0]) && (row[0] <= last)).map((row) => row);
  for (row of rows) {
    if (!Number.isNaN(row[2][0])) {
      start = Math.min(start, row[0]);
      end = Math.max(end, row[0]);
    }
  }
  if (start > end) {
    return null;
  }
  steps = add_up(model, series, rows);
  end = group.has_zeros ? last : end;
  window = [];
  known = filled(model.owners.length, NaN);
  for (position = Math.max(start, (end + 1) - 20000); position < (end + 1); position += 1) {
    values = lookup(steps, position);
    value = group.has_zeros ? 0 : NaN;
    if ((values !== null) && (group.has_zeros || (!Number.isNaN(values[0])))) {
      value = values[0];
      known = range(known.length).map((i) => Number.isNaN(values[i + 1]) ? known[i] : values[i + 1]);
    }
    if (position > (end - group.width)) {
      window.push([value, known]);
    }
  }
  return [end, window];
}

// The last row is for any series that the fit did not see.
function row_of(rows, series) {
  return rows[(series.index === null) ? rows.length - 1 : series.index];
}

function sum_of_trees(trees, features) {
  let total, root, node, goes_left;
  total = 0;
  for (root of trees.roots) {
    node = root;
    while (trees.feature[node] >= 0) {
      goes_left = features[trees.feature[node]] <= trees.number[node];
      node = (root + trees.left[node]) + (goes_left ? 0 : 1);
    }
    total += trees.number[node];
  }
  return total;
}

// A series that the fit did not see goes by its first values.
function usual_inputs(series, window) {
  let centres, i, centre, step;
  centres = [];
  for (i = 0; i < series.group.spreads.length; i += 1) {
    centre = row_of(series.group.centres, series)[i];
    for (step of window) {
      centre = Number.isNaN(centre) ? step[1][i] : centre;
    }
    centres.push(centre);
  }
  return centres;
}

// Each step's inputs, and then the recent means of some up to the step before.
function scaled_inputs(group, steps, centres) {
  let means, known, rows, lagged, scaled, i, _, size, value;
  rows = [];
  lagged = group.lagged;
  means = lagged.map((_) => 0);
  for (known of steps) {
    scaled = [];
    for (i = 0; i < known.length; i += 1) {
      size = (group.is_share[i] && (centres[i] > 0)) ? centres[i] : 1;
      value = (known[i] - centres[i]) / (size * group.spreads[i]);
      value = Number.isNaN(value) ? 0 : value;
      scaled.push(Math.min(Math.max(value, group.lows[i]), group.highs[i]));
    }
    rows.push([...scaled, ...means]);
    for (i = 0; i < lagged.length; i += 1) {
      means[i] += group.lag_gain * (scaled[lagged[i]] - means[i]);
    }
  }
  return rows;
}

function part_of(clock, part) {
  let year, month, day;
  if (part === "weekday") {
    return modulo((floor_divide(clock, DAY)) + 3, 7);
  }
  if ((part === "hour") || (part === "minute")) {
    return (part === "hour") ? modulo(floor_divide(clock, 3600000000), 24) : modulo(floor_divide(clock, 60000000), 60);
  }
  [year, month, day] = date_parts(clock);
  return (part === "day") ? day : days_since_1970(year, month + 1, 0) - (floor_divide(clock, DAY));
}

// The effect on a step, and the part of it that is the series' own.
function effects_at(model, series, position, scaled) {
  let bends, terms, features, i, own, profiles, most, group, kind, clock, named, dated, shared, coefficients, at, part;
  group = series.group;
  kind = null;
  clock = 0;
  if (group.is_daily) {
    clock = local_time_at(model, group, position);
    kind = lookup(group.holidays, floor_divide(clock, DAY));
  } else {
    if (group.kind_of_step.length > 0) {
      kind = listed(model, group, "kind_of_step", position);
    }
  }
  [named, dated] = group.kinds[(kind === null) ? 0 : kind];
  bends = group.bends.map(([i, at]) => Math.max(0, (scaled[i] - at) * ((at >= 0) ? 1 : -1)));
  terms = [...scaled, ...bends, ...dated];
  features = [...scaled, ...dated, ...group.parts.map((part) => part_of(clock, part))];
  own = 0;
  shared = 0;
  coefficients = row_of(group.coefficients, series);
  for (i = 0; i < terms.length; i += 1) {
    own += coefficients[i] * terms[i];
  }
  own = (own + named) + sum_of_trees(group.effect_trees, features);
  for (profiles of group.yearly) {
    own += row_of(profiles, series)[phase_at(model, group, position, profiles[0].length)];
  }
  for (profiles of group.profiles) {
    shared += row_of(profiles, series)[phase_at(model, group, position, profiles[0].length)];
  }
  most = group.is_relative ? model.most_effect : Infinity;
  return [Math.max(-most, Math.min(own + shared, most)), own];
}

function days_since_1970(year, month, day) {
  let leaps;
  year = year + (floor_divide(month - 3, 12));
  leaps = ((floor_divide(year, 4)) - (floor_divide(year, 100))) + (floor_divide(year, 400));
  return ((((365 * year) + leaps) + (floor_divide((153 * (modulo(month - 3, 12))) + 2, 5))) + day) - 719469;
}

// The year, the month and the day.
function date_parts(clock) {
  let days, months;
  days = floor_divide(clock, DAY);
  months = Math.floor(days / 30.436875) + 1;
  while (days_since_1970(1970, months + 1, 1) > days) {
    months -= 1;
  }
  return [1970 + (floor_divide(months, 12)), (modulo(months, 12)) + 1, days - days_since_1970(1970, months + 1, 0)];
}

// The local clock's distance from UTC.
function offset_at(model, time) {
  let low, high, middle;
  low = 0;
  high = model.changes.length;
  while (low < high) {
    middle = floor_divide(low + high, 2);
    if (model.changes[middle] <= time) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return model.offsets[low];
}

function to_utc(model, clock) {
  let is_after, before, after;
  before = offset_at(model, clock - DAY);
  after = offset_at(model, clock + DAY);
  is_after = (offset_at(model, clock - before) !== before) && (offset_at(model, clock - after) === after);
  return clock - (is_after ? after : before);
}

function read_time(model, value) {
  let fields, parts, era, year, clock, time, number, month, day, field;
  time = lookup(model.labelled, folded(value));
  number = number_of(value);
  if (time !== null) {
    return time;
  }
  if ((model.kind === "count") && (!Number.isNaN(number))) {
    return Math.floor(number);
  }
  if ((number > 10000000) && (number < 100000000)) {
    value = (String(Math.floor(number / 10000)) + "-") + String(modulo(Math.floor(number / 100), 100));
    value = (value + "-") + String(modulo(Math.floor(number), 100));
  }
  fields = date_fields(value);
  if ((fields === null) || (model.kind === "count")) {
    fail(model.messages.time, [model.time, value]);
  }
  parts = fields.map((field) => (field === null) ? 0 : number_of(field));
  era = (fields[0] === null) ? 0 : lookup(model.eras, fields[0]);
  year = Math.floor((Number.isNaN(parts[1]) ? 1 : parts[1]) + ((era === null) ? 0 : era));
  month = Math.floor(parts[2]);
  day = (fields[3] === null) ? 1 : Math.floor(parts[3]);
  clock = days_since_1970(year, month, day) * DAY;
  if ((year < 1000) || (date_parts(clock)[1] !== month) || (parts[4] > 24) || (parts[5] > 59)) {
    fail(model.messages.time, [model.time, value]);
  }
  clock += Math.floor(((((parts[4] * 3600) + (parts[5] * 60)) + parts[6]) * 1000000) + 0.5);
  if ((!model.has_zone) || ((fields[7] === null) && (fields[8] === null))) {
    return to_utc(model, clock);
  }
  return clock - ((((fields[8] === "-") ? -1 : 1) * Math.floor((parts[9] * 60) + parts[10])) * 60000000);
}

function position_of(model, group, time) {
  let clock;
  clock = time + (group.is_steady ? group.shift : offset_at(model, time));
  return position_on_clock(group, clock);
}

function position_on_clock(group, clock) {
  let steps, per_week, step, slots, part, year, month, day, own;
  step = group.step;
  slots = group.slots;
  if (group.is_monthly) {
    [year, month, day] = date_parts(clock);
    part = (slots.length > 1) ? slots.filter((own) => own < day).map((own) => own).length : 0;
    return ((floor_divide(((((year - 1970) * 12) + month) - 1) - group.start, step)) * slots.length) + part;
  }
  steps = floor_divide((clock - group.start) + ((group.margins !== null) ? 0 : floor_divide(step, 2)), step);
  if (slots.length === 0) {
    return steps;
  }
  per_week = floor_divide(7 * DAY, step);
  return ((floor_divide(steps, per_week)) * slots.length) + slots.filter((own) => own < (modulo(steps, per_week))).map((own) => own).length;
}

// By the calendar's own clock, which for steady steps ignores summer time.
function clock_at(model, group, position) {
  let slots, weeks;
  slots = group.slots;
  if (group.is_monthly) {
    return (listed(model, group, "days", position) * DAY) + group.clock;
  }
  if (slots.length === 0) {
    return group.start + (position * group.step);
  }
  weeks = floor_divide(position, slots.length);
  return (group.start + ((weeks * 7) * DAY)) + (slots[modulo(position, slots.length)] * group.step);
}

function time_at(model, group, position) {
  let clock;
  clock = clock_at(model, group, position);
  return group.is_steady ? clock - group.shift : to_utc(model, clock);
}

function local_time_at(model, group, position) {
  let clock, shift;
  clock = clock_at(model, group, position);
  shift = group.shift;
  return group.is_steady ? (clock - shift) + offset_at(model, clock - shift) : clock;
}

function listed(model, group, name, position) {
  if ((position < group.first) || (position >= (group.first + group[name].length))) {
    fail(model.messages.calendar, []);
  }
  return group[name][position - group.first];
}

// The point of a season's cycle. 29 February shares that of the day before.
function phase_at(model, group, position, length) {
  let _, month, day;
  if ((length === group.year_length) && (group.year_rate > 0)) {
    return modulo(Math.floor((position * group.year_rate) + 0.5), length);
  }
  if (length === group.year_length) {
    [_, month, day] = date_parts(clock_at(model, group, position));
    return days_since_1970(1970, month, (month === 2) ? Math.min(day, 28) : day);
  }
  if (group.follows_clock) {
    position = position_on_clock(group, local_time_at(model, group, position));
  }
  return modulo(position, length);
}

function write_time(model, group, position) {
  let time, offset, year, month, day;
  if (group.labels.length > 0) {
    return listed(model, group, "labels", position);
  }
  time = time_at(model, group, position);
  if (model.kind === "count") {
    return time;
  }
  if (model.kind === "yyyymmdd") {
    [year, month, day] = date_parts(time);
    return ((year * 10000) + (month * 100)) + day;
  }
  offset = offset_at(model, time);
  return date_of(time + offset, model.kind === "datetime", model.has_zone ? offset : null);
}

// Blank out shocks, and move older values to a new level.
//
// Returns how far the logs would move if a recent shock were read the other way.
function remove_shocks(n, lengths, per_year, work) {
  let candidate, t, longest, is_passing, shift, values, odd, logs, shifts, length, lowest, age, distance, moved;
  values = work[CLEANED];
  odd = work[ODD];
  logs = work[SERIES];
  shifts = work[FILLED];
  length = 1;
  lowest = 0;
  for (candidate of lengths) {
    if (n > (((length === 1) ? 2 : 3) * candidate)) {
      length = candidate;
    }
  }
  for (t = 0; t < n; t += 1) {
    if (!Number.isNaN(values[t])) {
      lowest = Math.min(lowest, values[t]);
    }
  }
  for (t = 0; t < n; t += 1) {
    logs[t] = ((lowest < 0) || Number.isNaN(values[t])) ? values[t] : Math.log(values[t] + 0.1);
  }
  longest = Math.max(2, Math.min(Math.floor(0.75 * per_year), floor_divide(n, 2)));
  [age, distance] = find_shocks(values, logs, n, length, longest, odd, shifts, work[0]);
  is_passing = age <= ((per_year <= 12) ? 1 : 3);
  if (is_passing) {
    for (t = (n - age); t < n; t += 1) {
      odd[t] = 1;
      shifts[t] = 0;
    }
  }
  shift = 0;
  for (t = (n - 1); t > (-1); t += (-1)) {
    if (Number.isNaN(values[t])) {
      odd[t] = 0;
    } else {
      if (odd[t] > 0) {
        values[t] = NaN;
      } else {
        if ((shift !== 0) && (per_year < 367)) {
          moved = logs[t] + shift;
          values[t] = (lowest < 0) ? moved : Math.max(0, Math.exp(Math.min(moved, 50)) - 0.1);
        }
      }
    }
    shift += shifts[t];
  }
  return is_passing ? distance : (age <= 12) ? -distance : 0;
}

// Mark the points of a cycle that are always zero, such as a shop's day off.
function remove_closed(raw, n, phases, lengths, horizon, work) {
  let t, season, closed, zeros, share, phase, slot;
  closed = work[CLOSED];
  zeros = work[0];
  share = 0;
  for (t = 0; t < (n + horizon); t += 1) {
    closed[t] = 0;
    share += ((t < n) && (raw[t] === 0)) ? 1 / n : 0;
  }
  for (season = 0; season < ((share > 0) ? lengths.length : 0); season += 1) {
    phase = phases[season];
    for (slot = 0; slot < lengths[season]; slot += 1) {
      zeros[slot] = 0;
    }
    for (t = 0; t < n; t += 1) {
      if (!Number.isNaN(raw[t])) {
        zeros[phase[t]] += (raw[t] === 0) ? 1 : -Infinity;
      }
    }
    for (t = 0; t < (n + horizon); t += 1) {
      if ((zeros[phase[t]] > 2) && ((share ** zeros[phase[t]]) < 0.001)) {
        closed[t] = 1;
      }
    }
  }
  for (t = 0; t < n; t += 1) {
    if (closed[t] > 0) {
      work[CLEANED][t] = NaN;
    }
  }
}

// Of up to `span` values, each carried to the step before `stop` along the drift.
function mean_before(filled, stop, span, drift) {
  let t, total;
  span = Math.min(span, stop);
  total = 0;
  for (t = (stop - span); t < stop; t += 1) {
    total += filled[t];
  }
  return (total / span) + ((drift * (span - 1)) / 2);
}

// Forecast `work[SERIES]`. Returns the usual error, and how many errors that is worth.
function extrapolate(n, phases, lengths, per_year, gap, horizon, is_sparse, work, out) {
  let row, season, last, drift, tempering, walk, recent, doubt, k, settled, h, series, filled, leftover, profile, cycle, longest, memory, again, t, first, span, level, gain, error, worth, count, steps, rise, length, phase, n_gaps;
  series = work[SERIES];
  filled = work[FILLED];
  leftover = work[LEFTOVER];
  profile = work[PROFILE];
  for (row = 0; row < N_RESULTS; row += 1) {
    for (h = 0; h < horizon; h += 1) {
      out[row][h] = 0;
    }
  }
  cycle = 0;
  longest = 4;
  for (season = 0; season < lengths.length; season += 1) {
    length = lengths[season];
    phase = phases[season];
    if (n < Math.max(LEAST_CYCLES * length, length + 3)) {
      continue;
    }
    memory = (per_year <= 12) ? YEAR_MEMORY : WEEK_MEMORY;
    fill_gaps(series, n, filled);
    for (again = 0; again < 2; again += 1) {
      centred_trend(filled, n, length, leftover);
      n_gaps = 0;
      for (t = 0; t < n; t += 1) {
        leftover[t] = series[t] - leftover[t];
        n_gaps += Number.isNaN(series[t]) ? 1 : 0;
      }
      find_profile(leftover, phase, n, length, memory, is_sparse, profile, work);
      if ((n_gaps === 0) || (again === 1)) {
        break;
      }
      for (t = 0; t < n; t += 1) {
        leftover[t] = series[t] - profile[phase[t]];
      }
      fill_gaps(leftover, n, filled);
      for (t = 0; t < n; t += 1) {
        filled[t] += profile[phase[t]];
      }
    }
    for (t = 0; t < n; t += 1) {
      series[t] -= profile[phase[t]];
      leftover[t] = Number.isNaN(series[t]) ? 0 : leftover[t] - profile[phase[t]];
    }
    row = ALTERNATIVES + ((cycle === 0) ? 8 : 10);
    cycle = (cycle === 0) ? length : cycle;
    longest = length;
    for (h = 0; h < horizon; h += 1) {
      last = (n - length) + (modulo(gap + h, length));
      out[SEASON][h] += profile[phase[n + h]];
      out[row][h] = leftover[last];
      out[row + 1][h] = (last >= length) ? leftover[last - length] : 0;
    }
  }
  fill_gaps(series, n, filled);
  last = n - 1;
  while (Number.isNaN(series[last])) {
    last -= 1;
  }
  first = Math.max(0, (last + 1) - SMOOTHED);
  span = Math.max(cycle, 4);
  drift = is_sparse ? 0 : find_drift(filled, 0, last + 1);
  tempering = is_sparse ? SPARSE_TEMPERING : TEMPERING;
  [level, gain, error, worth] = smooth(series, first, n, drift, is_sparse, tempering, profile, work);
  walk = (filled[last] - filled[0]) / Math.max(last, 1);
  if (last < 3) {
    error = Math.max(error, (last > 0) ? Math.abs(walk) / 2 : 0.1);
  }
  recent = find_drift(filled, Math.max(first, last - span), last + 1);
  doubt = Math.min(1, ((3 * error) * gain) / (Math.abs(drift) + 1e-12));
  for (k = 0; k < 4; k += 1) {
    count = (k === 0) ? 1 : (k === 1) ? 3 : (k === 2) ? span : 4 * span;
    leftover[k] = (mean_before(filled, last + 1, count, drift) + (drift * ((n - 1) - last))) - level;
  }
  settled = mean_before(filled, last + 1, 2 * longest, drift / 2) - level;
  for (h = 0; h < horizon; h += 1) {
    steps = (gap + h) + 1;
    rise = damped_rise(profile, steps);
    rise += ((SLOPE_SHRINKAGE * doubt) * doubt) * (((drift * steps) / 2) - rise);
    rise *= Math.min(1, (last - first) / ((per_year <= 26) ? 3 : 14));
    out[BASELINE][h] = (level + rise) + out[SEASON][h];
    for (k = 0; k < 4; k += 1) {
      out[ALTERNATIVES + k][h] = leftover[k];
    }
    out[ALTERNATIVES + 4][h] = -rise;
    out[ALTERNATIVES + 5][h] = (drift * steps) - rise;
    out[ALTERNATIVES + 6][h] = (walk * steps) - rise;
    out[ALTERNATIVES + 7][h] = ((recent * Math.min(steps, span)) - ((rise * Math.min(steps, span)) / steps)) / 2;
    out[ALTERNATIVES + 12][h] = out[SEASON][h] / 5;
    out[ALTERNATIVES + 15][h] = settled;
    out[TRAITS][h] = (steps / (steps + ((per_year < 12) ? (per_year / 2) + 2.5 : (per_year > 367) ? span : 8))) - 0.5;
    out[TRAITS + 1][h] = ((Math.abs(drift) * span) / ((Math.abs(drift) * span) + (2 * error))) - 0.5;
    out[TRAITS + 2][h] = gain - 0.5;
  }
  return [error * (1 + ((2 + cycle) / (n + 2))), worth];
}

// `adjusted` is `raw` without the learned effects. The steps ahead begin after `gap` more.
//
// `phases` has a row for each of `lengths`, and goes on to the steps ahead. Values that are never
// negative are also forecast in logs, and the two are mixed by how well they fit.
function forecast_window(raw, adjusted, n, phases, lengths, per_year, gap, horizon, work, out, of_logs) {
  let t, unit, other, is_sparse, has_logs, h, values, series, floor, count, zeros, lowest, highest, error, worth, share, log_error, offset, advantage, usual, row, size, moved, change, total, steps, spread, grown, by_logs, season, relative;
  values = work[CLEANED];
  series = work[SERIES];
  unit = 0;
  floor = 0;
  count = 0;
  for (t = 0; t < n; t += 1) {
    if (!Number.isNaN(adjusted[t])) {
      unit = unit + Math.abs(adjusted[t]);
      count = count + 1;
    }
    floor = (raw[t] < 0) ? -Infinity : floor;
  }
  unit = (unit > 0) ? unit / count : 1e-300;
  for (t = 0; t < n; t += 1) {
    values[t] = adjusted[t] / unit;
  }
  other = remove_shocks(n, lengths, per_year, work);
  remove_closed(raw, n, phases, lengths, horizon, work);
  zeros = 0;
  count = 0;
  lowest = Infinity;
  highest = 0;
  for (t = 0; t < n; t += 1) {
    series[t] = values[t];
    if (!Number.isNaN(values[t])) {
      zeros = zeros + ((raw[t] === 0) ? 1 : 0);
      count = count + 1;
      lowest = Math.min(lowest, values[t]);
      highest = Math.max(highest, values[t]);
    }
  }
  if (count === 0) {
    series[n - 1] = 0;
    lowest = -1;
  }
  is_sparse = zeros > ((0.25 * count) + 1);
  [error, worth] = extrapolate(n, phases, lengths, per_year, gap, horizon, is_sparse, work, out);
  share = 0;
  log_error = 0;
  offset = (lowest > 0) ? 0 : 0.25;
  has_logs = (lowest >= 0) && (!is_sparse);
  if (has_logs) {
    size = 0;
    total = 0;
    for (t = 0; t < n; t += 1) {
      series[t] = Number.isNaN(values[t]) ? NaN : Math.log(values[t] + offset);
      if (!Number.isNaN(values[t])) {
        size = (ERROR_MEMORY * size) + series[t];
        total = (ERROR_MEMORY * total) + 1;
      }
    }
    [log_error, worth] = extrapolate(n, phases, lengths, per_year, gap, horizon, is_sparse, work, of_logs);
    advantage = (LOG_TEMPERING * worth) * (Math.log(error / log_error) - (size / total));
    share = 1 / (1 + Math.exp(Math.min(-advantage, 50)));
  }
  for (h = 0; h < horizon; h += 1) {
    steps = (gap + h) + 1;
    usual = error;
    if (has_logs) {
      spread = (offset > 0) ? (0.7 * log_error) * log_error : 0;
      grown = Math.exp(Math.min(of_logs[BASELINE][h] + spread, Math.log((100 * highest) + offset)));
      by_logs = (grown - offset) - out[BASELINE][h];
      for (row = ALTERNATIVES; row < TRAITS; row += 1) {
        out[row][h] += share * ((grown * of_logs[row][h]) - out[row][h]);
      }
      season = grown * (1 - Math.exp(Math.min(-of_logs[SEASON][h], 50)));
      out[SEASON][h] += share * (season - out[SEASON][h]);
      out[BASELINE][h] += share * by_logs;
      out[ALTERNATIVES + 13][h] = by_logs;
      usual += share * ((log_error * grown) - error);
    }
    usual = Math.max(usual, 1e-12) * (steps ** 0.25);
    out[ALTERNATIVES + 14][h] = (floor === 0) ? usual / 2 : 0;
    for (row = ALTERNATIVES; row < TRAITS; row += 1) {
      relative = is_sparse ? 0 : (out[row][h] / usual) * Math.max(0, Math.min((count - 3) / 6, 1));
      out[row][h] = Math.max(-MOST_ALTERNATIVE, Math.min(relative, MOST_ALTERNATIVE));
    }
    size = (work[CLOSED][n + h] > 0) ? 0 : unit;
    if (size === 0) {
      out[SEASON][h] = 0;
    }
    moved = (out[BASELINE][h] + 0.1) + ((other > 0) ? 1.5 * usual : 0);
    change = (floor < 0) ? other : moved * (Math.exp(Math.min(other, 50)) - 1);
    out[BASELINE][h] *= size;
    out[SEASON][h] *= size;
    out[SCALE][h] = usual * size;
    out[OTHER_READING][h] = change * size;
    out[FLOOR][h] = floor;
  }
}

// The item that would stand at `rank` in sorted order. The items are moved.
function select(items, count, rank) {
  let low, high, pivot, i, j;
  low = 0;
  high = count - 1;
  while (low < high) {
    pivot = items[rank];
    i = low;
    j = high;
    while (i <= j) {
      while (items[i] < pivot) {
        i += 1;
      }
      while (items[j] > pivot) {
        j -= 1;
      }
      if (i <= j) {
        [items[i], items[j]] = [items[j], items[i]];
        i = i + 1;
        j = j - 1;
      }
    }
    if (j < rank) {
      low = i;
    }
    if (rank < i) {
      high = j;
    }
  }
  return items[rank];
}

// Each change less the median change at its point of the cycle. Returns their usual size.
function find_surprises(values, n, length, surprises, spare) {
  let slot, t, count, median, expected, surprise;
  for (slot = 0; slot < length; slot += 1) {
    count = 0;
    for (t = (slot + 1); t < n; t += length) {
      if (!Number.isNaN(values[t] - values[t - 1])) {
        spare[count] = values[t] - values[t - 1];
        count += 1;
      }
    }
    if ((count === 0) || (count === 2)) {
      spare[count] = 0;
      count += 1;
    }
    median = (select(spare, count, floor_divide(count, 2)) + select(spare, count, floor_divide(count - 1, 2))) / 2;
    for (t = (slot + 1); t < n; t += length) {
      surprises[t] = median;
    }
  }
  count = 0;
  expected = values[0];
  surprises[0] = 0;
  for (t = 1; t < n; t += 1) {
    expected += surprises[t];
    surprise = values[t] - expected;
    surprises[t] = Number.isNaN(surprise) ? 0 : surprise;
    if (Math.abs(surprises[t]) > 1e-12) {
      spare[count] = Math.abs(surprise);
      count += 1;
    }
    if (!Number.isNaN(values[t])) {
      expected = values[t];
    }
  }
  if (count < LEAST_CHANGES) {
    return ((n > ((3 * length) + LEAST_CHANGES)) && (count <= 4)) ? 0 : Infinity;
  }
  return select(spare, count, floor_divide(count * 7, 10)) / 1.04;
}

// The step at which the values are back from the jump at `start`, or else `stop`.
function end_of_shock(surprises, start, stop, noise) {
  let sign, t, distance, furthest;
  sign = (surprises[start] > 0) ? 1 : -1;
  distance = 0;
  furthest = 0;
  for (t = start; t < stop; t += 1) {
    distance += sign * surprises[t];
    furthest = Math.max(furthest, distance);
    if ((distance < Math.max(1.5 * noise, 0.15 * furthest)) || (((-sign) * surprises[t]) > (0.7 * furthest))) {
      return t;
    }
  }
  return stop;
}

// Mark the steps of each shock that ended within `longest`, and keep the other jumps.
//
// `values` have a size near 1, and a jump must stand out in them and in their `logs`. Returns how
// long ago a shock began that may yet end, and how far the last log is from the expected one.
function find_shocks(values, logs, n, length, longest, odd, shifts, spare) {
  let least, noise, t, limit, age, distance, resume, stop, stands_out, start, end, u;
  least = (PLAIN_JUMP * find_surprises(values, n, length, odd, spare)) + 1e-09;
  noise = find_surprises(logs, n, length, shifts, spare);
  limit = Math.max(JUMP * noise, LEAST_JUMP);
  age = 0;
  distance = 0;
  resume = 0;
  for (t = 0; t < n; t += 1) {
    spare[t] = shifts[t];
    shifts[t] = (Math.abs(odd[t]) > least) ? 1 : 0;
    odd[t] = 0;
  }
  for (t = 0; t < n; t += 1) {
    stands_out = (shifts[t] > 0) && (Math.abs(spare[t]) > limit);
    shifts[t] = 0;
    if ((t < resume) || (!stands_out)) {
      continue;
    }
    stop = Math.min(n, (t + longest) + 1);
    start = t;
    end = end_of_shock(spare, t, stop, noise);
    if ((Math.abs(spare[t] + spare[t - 1]) < (Math.abs(spare[t]) / 2)) && (t > resume)) {
      start = t - 1;
      end = t;
    }
    if (end < stop) {
      resume = end + 1;
      for (u = start; u < end; u += 1) {
        odd[u] = 1;
      }
    } else {
      shifts[t] = spare[t];
      if (((n - t) <= longest) && (age === 0)) {
        age = n - t;
        for (u = t; u < n; u += 1) {
          distance += spare[u];
        }
      }
    }
  }
  return [age, distance];
}

// With straight lines. The ends take the nearest value.
function fill_gaps(values, n, filled) {
  let last, t, u, slope;
  last = -1;
  for (t = 0; t < n; t += 1) {
    if (!Number.isNaN(values[t])) {
      for (u = (last + 1); u < t; u += 1) {
        slope = (last < 0) ? 0 : (values[t] - values[last]) / (t - last);
        filled[u] = values[t] - (slope * (t - u));
      }
      filled[t] = values[t];
      last = t;
    }
  }
  for (t = (last + 1); t < n; t += 1) {
    filled[t] = (last < 0) ? 0 : values[last];
  }
}

// The moving average of one cycle, carried on in a straight line where it cannot be centred.
function centred_trend(filled, n, length, trend) {
  let last, t, span, early, late, first, total, ends;
  first = floor_divide(length, 2);
  total = 0;
  last = (n - 1) - first;
  for (t = 0; t < (2 * first); t += 1) {
    total += filled[t];
  }
  for (t = first; t < (last + 1); t += 1) {
    total += filled[t + first];
    ends = ((modulo(length, 2)) === 0) ? (filled[t - first] + filled[t + first]) / 2 : 0;
    trend[t] = (total - ends) / length;
    total -= filled[t - first];
  }
  span = Math.min(length, last - first);
  early = (trend[first + span] - trend[first]) / Math.max(span, 1);
  late = (trend[last] - trend[last - span]) / Math.max(span, 1);
  for (t = 0; t < first; t += 1) {
    trend[t] = trend[first] - (early * (first - t));
    trend[(last + 1) + t] = trend[last] + (late * (t + 1));
  }
}

// Move what varies within `reach` steps from circular `values` to `band`. Returns its power.
function split_band(values, n, reach, band) {
  let power, t, before, after;
  power = 0;
  for (t = 0; t < n; t += 1) {
    before = values[(t >= reach) ? t - reach : (t - reach) + n];
    after = values[((t + reach) < n) ? t + reach : (t + reach) - n];
    band[t] = (reach === 0) ? values[t] : (((2 * values[t]) - before) - after) / 4;
    power += band[t] * band[t];
  }
  for (t = 0; t < n; t += 1) {
    values[t] -= band[t];
  }
  return power / n;
}

// Each cycle counts `memory` times as much as the next.
//
// Of the fine and the broad parts of the profile, the share is kept that the differences between
// cycles cannot account for. So a series with no season gets almost none.
function find_profile(deviations, phases, n, length, memory, is_sparse, profile, work) {
  let slot, _, caution, level, means, totals, squares, scatter, fading, limit, t, weight, mean, kept, freedom, share, reach, noise, power, size, count;
  means = work[0];
  totals = work[1];
  squares = work[2];
  scatter = work[3];
  fading = memory ** (1 / length);
  limit = Infinity;
  for (slot = 0; slot < length; slot += 1) {
    profile[slot] = 0;
  }
  for (_ = 0; _ < 2; _ += 1) {
    for (slot = 0; slot < length; slot += 1) {
      means[slot] = 0;
      totals[slot] = 1e-12;
      squares[slot] = 0;
    }
    weight = 1;
    size = 0;
    count = 0;
    for (t = (n - 1); t > (-1); t += (-1)) {
      slot = phases[t];
      weight = weight * fading;
      if (!Number.isNaN(deviations[t])) {
        share = weight * Math.min(1, limit / (Math.abs(deviations[t] - profile[slot]) + 1e-12));
        means[slot] += share * deviations[t];
        totals[slot] += share;
        squares[slot] += share * share;
      }
    }
    for (slot = 0; slot < length; slot += 1) {
      profile[slot] = means[slot] / totals[slot];
    }
    weight = 1;
    for (t = (n - 1); t > (-1); t += (-1)) {
      scatter[t] = 0;
      weight = weight * fading;
      if (!Number.isNaN(deviations[t])) {
        scatter[t] = (deviations[t] - profile[phases[t]]) * Math.sqrt(weight);
        size = size + Math.abs(deviations[t] - profile[phases[t]]);
        count = count + 1;
      }
    }
    if (is_sparse) {
      break;
    }
    limit = ((OUTLIER * size) / Math.max(count, 1)) + 1e-12;
  }
  mean = 0;
  kept = 0;
  freedom = 1e-09;
  for (slot = 0; slot < length; slot += 1) {
    share = squares[slot] / (totals[slot] * totals[slot]);
    mean = mean + (profile[slot] / length);
    kept = kept + (share / length);
    freedom += totals[slot] * (1 - share);
  }
  for (slot = 0; slot < length; slot += 1) {
    means[slot] = profile[slot] - mean;
    profile[slot] = 0;
  }
  caution = (is_sparse || ((length > 200) && (n < (3 * length)))) ? CAUTION : 1;
  for (level = 0; level < 12; level += 1) {
    reach = ((4 * (2 ** level)) <= length) ? 2 ** level : 0;
    noise = ((split_band(scatter, n, reach, totals) * n) / freedom) * kept;
    power = split_band(means, length, reach, totals);
    for (slot = 0; slot < length; slot += 1) {
      profile[slot] += totals[slot] * Math.max(0, 1 - ((caution * noise) / (power + 1e-300)));
    }
    if (reach === 0) {
      break;
    }
  }
}

// The slope of a line through the values, of which the recent ones weigh more.
function find_drift(filled, first, n) {
  let age, weight, total, sum_t, sum_tt, sum_y, sum_ty, rise;
  weight = 1;
  total = 0;
  sum_t = 0;
  sum_tt = 0;
  sum_y = 0;
  sum_ty = 0;
  for (age = 0; age < (n - first); age += 1) {
    rise = filled[n - 1] - filled[(n - 1) - age];
    total = total + weight;
    sum_t = sum_t + (weight * age);
    sum_tt = sum_tt + ((weight * age) * age);
    sum_y = sum_y + (weight * rise);
    sum_ty = sum_ty + ((weight * age) * rise);
    weight *= 1 - (2 / Math.max(SMOOTHED, n - first));
  }
  return ((total * sum_ty) - (sum_t * sum_y)) / Math.max((total * sum_tt) - (sum_t * sum_t), 1e-12);
}

// Returns the level, its gain, the usual error one step ahead, and how many errors that is
// worth. `slopes` gets each trend's part of the slope. A missing value is stepped over.
function smooth(values, first, n, drift, is_sparse, tempering, slopes, work) {
  let i, count, t, level, slope, loss, level_gain, slope_gain, damping, start, value, least, total, mean, gain, error, weight, step, miss;
  level = work[0];
  slope = work[1];
  loss = work[2];
  level_gain = work[3];
  slope_gain = work[4];
  damping = work[5];
  while (Number.isNaN(values[first])) {
    first += 1;
  }
  for (i = 0; i < N_SETTINGS; i += 1) {
    level_gain[i] = LEVEL_GAINS[floor_divide(i, N_TRENDS)] * (is_sparse ? SPARSE_GAIN : 1);
    damping[i] = DAMPINGS[modulo(i, N_TRENDS)];
    slope_gain[i] = level_gain[i] * SLOPE_GAINS[modulo(i, N_TRENDS)];
    level[i] = values[first];
    slope[i] = ((modulo(i, N_TRENDS)) > 0) ? drift : 0;
    loss[i] = 0;
  }
  if (is_sparse) {
    start = 0;
    for (t = first; t < n; t += 1) {
      start += Number.isNaN(values[t]) ? 0 : values[t] / (n - first);
    }
    for (i = 0; i < N_SETTINGS; i += 1) {
      level[i] = start;
    }
  }
  count = 0;
  for (t = (first + 1); t < n; t += 1) {
    value = values[t];
    if (Number.isNaN(value)) {
      for (i = 0; i < N_SETTINGS; i += 1) {
        slope[i] *= damping[i];
        level[i] += slope[i];
      }
      continue;
    }
    count = (ERROR_MEMORY * count) + 1;
    for (i = 0; i < N_SETTINGS; i += 1) {
      step = slope[i] * damping[i];
      miss = (value - level[i]) - step;
      level[i] += step + (level_gain[i] * miss);
      slope[i] = step + (slope_gain[i] * miss);
      loss[i] = (ERROR_MEMORY * loss[i]) + (is_sparse ? miss * miss : Math.abs(miss));
    }
  }
  count = Math.max(count, 1);
  least = Infinity;
  total = 0;
  for (i = 0; i < N_SETTINGS; i += 1) {
    loss[i] = (is_sparse ? Math.sqrt(loss[i] / count) : loss[i] / count) + 1e-12;
    least = Math.min(least, loss[i]);
  }
  for (i = 0; i < N_SETTINGS; i += 1) {
    damping[i] = (least / loss[i]) ** (tempering * count);
    total += damping[i];
  }
  for (i = 0; i < N_TRENDS; i += 1) {
    slopes[i] = 0;
  }
  mean = 0;
  gain = 0;
  error = 0;
  for (i = 0; i < N_SETTINGS; i += 1) {
    weight = damping[i] / total;
    slopes[modulo(i, N_TRENDS)] += weight * slope[i];
    mean = mean + (weight * level[i]);
    gain = gain + (weight * level_gain[i]);
    error += weight * loss[i];
  }
  return [mean, gain, error, count];
}

function damped_rise(slopes, steps) {
  let rise, i, rate;
  rise = 0;
  for (i = 0; i < N_TRENDS; i += 1) {
    rate = DAMPINGS[i];
    rise += slopes[i] * ((rate === 1) ? steps : (rate * (1 - (rate ** steps))) / (1 - rate));
  }
  return rise;
}

const DATE = new RegExp(
  String.raw`^([a-z]|[\u4e00-\u9fff]{2})?(\d{1,4}|元)[-/.年](\d\d?)(?:[-/.月](\d\d?))?[月日]?(?: ?\(.\))?` +
    String.raw`(?:[t ]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?)? ?(?:(z)|([-+])(\d\d):?(\d\d)?)?$`,
);
const modulo = (a, b) => ((a % b) + b) % b;
const floor_divide = (a, b) => Math.round((a - modulo(a, b)) / b);
const range = (start, stop) =>
  stop === undefined ? range(0, start) : Array.from({ length: stop - start }, (_, i) => start + i);
const mapping = (pairs) => new Map(pairs);
const lookup = (table, key) => table.get(key) ?? null;
const store = (table, key, value) => table.set(key, value);
const filled = (count, value) => Array(count).fill(value);
const folded = (value) => label_of(value).normalize("NFKC").trim().toLowerCase();
const record = (names, values) => Object.fromEntries(names.map((name, i) => [name, values[i]]));
const date_fields = (value) => DATE.exec(folded(value))?.slice(1).map((x) => x ?? null) ?? null;

function fail(message, values) {
  throw new Error(message.replace(/\{(\d)\}/g, (_, i) => values[i]));
}

function cell(row, name) {
  const value = Object.hasOwn(row, name) ? row[name] : null;
  return value === undefined || value === "" || Number.isNaN(value) ? null : value;
}

function label_of(value) {
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  return value === null ? "" : String(typeof value === "boolean" ? Number(value) : value);
}

function number_of(value) {
  const isText = typeof value === "string";
  if (value === null || typeof value === "object" || (isText && !/^[\d\s.e+-]*\d[\s.]*$/i.test(folded(value)))) return NaN;
  const number = Number(isText ? folded(value) : value);
  return Number.isFinite(number) ? number : NaN;
}

function date_of(clock, hasClock, offset) {
  const iso = (microseconds) => new Date(Math.round(microseconds / 1000)).toISOString();
  if (!hasClock) return iso(clock).slice(0, 10);
  const zone = offset === null ? "" : (offset < 0 ? "-" : "+") + iso(Math.abs(offset)).slice(11, 16);
  return iso(clock).replace(/(\.000)?Z$/, zone);
}

function in_order(series) {
  const rank = (value) => (value === null ? 2 : typeof value === "string" ? 1 : 0);
  const compare = (a, b) => rank(a) - rank(b) || (a < b ? -1 : a > b ? 1 : 0);
  return series.sort((a, b) => a.key.reduce((order, x, i) => order || compare(x, b.key[i]), 0));
}

const MODEL = {
"time": "day",
"target": "sales",
"by": [],
"known": [{
"name": "promotion",
"labels": null,
"allows_blank": false,}],
"owners": ["promotion"],
"counts": false,
"results": ["day","forecast","lower","upper"],
"horizon": 14,
"kind": "date",
"has_zone": false,
"changes": [],
"offsets": [0],
"eras": [["令和",2018],["平成",1988],["昭和",1925],["大正",1911],["明治",1867],["r",2018],["h",1988],["s",
  1925],["t",1911],["m",1867]],
"blanks": ["","#calc!","#div/0!","#error!","#n/a","#name?","#null!","#num!","#nv","#ref!","#spill!",
  "#value!","#wert!","(blank)","(null)","(空白)","*","***","-","--","---",".","..","...","0000-00-00",
  "0000-00-00 00:00:00","0000/00/00","<na>","?","\\n","missing","n.a","n.a.","n/a","na","nan","nat",
  "nil","none","null","unknown","‐","–","—","―","−","なし","ー","不明","未入力","未回答","未記入","欠損","欠測","無し",
  "無回答","空欄","空白","該当なし"],
"least_effect": -1.6,
"most_effect": 20,
"messages": {
"time": "Column {0} holds {1}, which cannot be read as a time. Write it as the fitted table did, or as 2024-01-31.",
"number": "Column {0} holds {1}, which is not a number. Give the number alone.",
"repeated": "The history holds {0} more than once{1}. Give one row a step.",
"short": "The history is too short: it has {0} whole steps, and needs at least {1}.",
"no_history": "The future has rows of a series with no history{0}.",
"missing": "Column {0} has no value for {1}{2}. It is needed for each step ahead.",
"holidays": "The list of holidays ran out at the end of {0}. Fit and export the forecaster again.",
"calendar": "These dates are outside the calendar that was exported. Fit and export the forecaster again.",
  },
"series": [["",[[],0,0]]],
"labelled": [],
"groups": [{
"step": 86400000000,
"start": 1738368000000000,
"per_year": 365.2425,
"is_steady": false,
"shift": 0,
"labels": [],
"follows_clock": false,
"is_monthly": false,
"slots": [],
"year_length": 365,
"year_rate": 0,
"first": -201,
"margins": null,
"is_mean": false,
"has_zeros": false,
"has_common_end": false,
"lengths": [7],
"width": 200,
"scratch": 215,
"least_history": 14,
"is_relative": true,
"units": [197.47228381374723,197.47228381374723],
"centres": [[0],[0]],
"is_share": [false],
"spreads": [1],
"lows": [0],
"highs": [1],
"lagged": [],
"lag_gain": 1,
"bends": [],
"coefficients": [[0.28701727918483133,0.30845795310692503,0,-0.3067568447984873,0,0],[0.28701727918483133,
  0.30845795310692503,0,-0.3067568447984873,0,0]],
"is_daily": true,
"parts": ["weekday","day","days_to_month_end"],
"kinds": [[0,[0,0,0,0,0]],[0,[0,0,0,1,0]],[-12.780234700995118,[0,0,1,0,0]],[-8.435460193147385,
  [0,0,1,0,0]],[0,[0,0,0,0,1]],[0,[1,0,0,0,0]],[-0.05593579015327097,[0,0,0,0,0]],[0,[0,1,0,0,0]],
  [0.0044587329946630325,[0,0,0,0,1]],[-0.00663980869823871,[0,0,0,0,0]],[0.030046577816026276,[0,
  0,0,0,0]],[0.02244651561122934,[0,0,0,0,0]],[-0.1109421129174784,[1,0,0,0,0]],[0.1940478869458914,
  [0,0,1,0,0]],[0.11831912194631149,[0,0,1,0,0]],[0.175337576797389,[0,0,1,0,0]],[0.20335367023996367,
  [0,0,1,0,0]],[-0.048384038581842606,[0,0,0,0,1]],[-0.009409158380522057,[0,0,0,0,0]],[0.020081847945705583,
  [0,0,0,1,0]],[0.3222628273997427,[0,0,1,0,0]],[0.42214523004920795,[0,0,1,0,0]],[-0.1109421129174784,
  [0,1,0,0,0]]],
"holidays": [[20088,1],[20089,2],[20090,2],[20091,3],[20092,4],[20100,1],[20101,5],[20102,4],[20104,
  6],[20129,1],[20130,5],[20131,4],[20141,1],[20142,7],[20143,5],[20144,8],[20146,9],[20166,1],[20167,
  5],[20168,4],[20169,10],[20206,1],[20207,5],[20208,4],[20210,1],[20211,7],[20212,7],[20213,5],[20214,
  5],[20215,8],[20217,9],[20289,1],[20290,5],[20291,4],[20293,11],[20310,1],[20311,12],[20312,1],
  [20313,13],[20314,14],[20315,15],[20316,16],[20317,4],[20345,1],[20346,5],[20347,17],[20353,1],
  [20354,5],[20355,4],[20373,1],[20374,5],[20375,4],[20393,18],[20394,19],[20395,5],[20396,4],[20414,
  1],[20415,7],[20416,5],[20417,8],[20419,9],[20450,1],[20451,20],[20452,21],[20453,2],[20454,2],
  [20455,2],[20456,2],[20457,4],[20464,1],[20465,5],[20466,4],[20468,6],[20494,1],[20495,5],[20496,
  4],[20506,1],[20507,5],[20508,4],[20531,1],[20532,5],[20533,4],[20534,10],[20571,1],[20572,5],[20573,
  4],[20575,1],[20576,7],[20577,5],[20578,5],[20579,5],[20580,8],[20582,9],[20653,1],[20654,5],[20655,
  4],[20657,11],[20675,1],[20676,12],[20677,1],[20678,13],[20679,14],[20680,15],[20681,16],[20682,
  4],[20716,1],[20717,5],[20718,5],[20719,5],[20720,4],[20737,1],[20738,5],[20739,4],[20758,18],[20759,
  19],[20760,5],[20761,4],[20779,1],[20780,5],[20781,4],[20815,1],[20816,20],[20817,21],[20818,2],
  [20819,2],[20820,3],[20821,2],[20822,4],[20828,1],[20829,5],[20830,4],[20832,6],[20859,1],[20860,
  5],[20861,4],[20871,1],[20872,5],[20873,4],[20897,1],[20898,7],[20899,5],[20900,8],[20902,9],[20936,
  1],[20937,5],[20938,4],[20940,1],[20941,5],[20942,5],[20943,5],[20944,4],[21017,1],[21018,5],[21019,
  4],[21021,11],[21040,1],[21041,12],[21042,1],[21043,13],[21044,14],[21045,15],[21046,16],[21047,
  4],[21080,1],[21081,5],[21082,17],[21083,1],[21084,5],[21085,4],[21101,1],[21102,5],[21103,4],[21123,
  18],[21124,19],[21125,5],[21126,4],[21144,1],[21145,5],[21146,4],[21180,1],[21181,20],[21182,21],
  [21183,2],[21184,3],[21185,3],[21186,3],[21187,4],[21192,1],[21193,5],[21194,4],[21196,6],[21224,
  1],[21225,5],[21226,4],[21236,1],[21237,5],[21238,4],[21262,1],[21263,5],[21264,4],[21265,10],[21302,
  1],[21303,7],[21304,4],[21306,1],[21307,5],[21308,5],[21309,5],[21310,4],[21381,1],[21382,5],[21383,
  4],[21385,11],[21406,1],[21407,12],[21408,1],[21409,13],[21410,14],[21411,15],[21412,16],[21413,
  4],[21444,1],[21445,5],[21446,17],[21448,1],[21449,5],[21450,4],[21465,1],[21466,5],[21467,4],[21489,
  18],[21490,19],[21491,5],[21492,4],[21510,1],[21511,5],[21512,4],[21546,1],[21547,20],[21548,21],
  [21549,3],[21550,2],[21551,2],[21552,3],[21553,4],[21556,1],[21557,5],[21558,4],[21560,6],[21590,
  1],[21591,7],[21592,5],[21593,8],[21595,9],[21602,1],[21603,5],[21604,4],[21627,1],[21628,5],[21629,
  4],[21630,10],[21667,1],[21668,7],[21669,5],[21670,8],[21671,1],[21672,5],[21673,5],[21674,7],[21675,
  4],[21745,1],[21746,5],[21747,4],[21749,11],[21771,1],[21772,22],[21773,1],[21774,13],[21775,14],
  [21776,15],[21777,16],[21778,4],[21808,1],[21809,5],[21810,17],[21814,1],[21815,7],[21816,5],[21817,
  8],[21819,9],[21829,1],[21830,5],[21831,4],[21854,18],[21855,19],[21856,7],[21857,4],[21875,1],
  [21876,5],[21877,4],[21911,1],[21912,20],[21913,21],[21914,2],[21915,2],[21916,2],[21917,3],[21918,
  4],[21927,1],[21928,5],[21929,4],[21931,6],[21955,1],[21956,5],[21957,4],[21967,1],[21968,7],[21969,
  4],[21992,1],[21993,5],[21994,4],[21995,10],[22032,1],[22033,5],[22034,4],[22036,1],[22037,5],[22038,
  7],[22039,7],[22040,5],[22041,8],[22043,9],[22109,1],[22110,5],[22111,4],[22113,11],[22136,1],[22137,
  22],[22138,5],[22139,13],[22140,14],[22141,15],[22142,16],[22143,4],[22172,1],[22173,5],[22174,
  17],[22179,1],[22180,5],[22181,4],[22200,1],[22201,5],[22202,4],[22219,18],[22220,19],[22221,7],
  [22222,5],[22223,8],[22225,9],[22240,1],[22241,7],[22242,4],[22276,1],[22277,20],[22278,21],[22279,
  2],[22280,2],[22281,2],[22282,3],[22283,4],[22291,1],[22292,5],[22293,4],[22295,6],[22320,1],[22321,
  5],[22322,4],[22332,1],[22333,7],[22334,5],[22335,8],[22337,9],[22358,1],[22359,5],[22360,4],[22361,
  10],[22397,1],[22398,5],[22399,4],[22401,1],[22402,7],[22403,7],[22404,5],[22405,5],[22406,8],[22408,
  9],[22480,1],[22481,5],[22482,4],[22484,11],[22501,1],[22502,12],[22503,1],[22504,13],[22505,14],
  [22506,15],[22507,16],[22508,4],[22536,1],[22537,5],[22538,17],[22544,1],[22545,5],[22546,4],[22564,
  1],[22565,5],[22566,4],[22584,18],[22585,19],[22586,5],[22587,4],[22605,1],[22606,7],[22607,5],
  [22608,8],[22610,9],[22641,1],[22642,20],[22643,21],[22644,2],[22645,2],[22646,2],[22647,2],[22648,
  4],[22655,1],[22656,5],[22657,4],[22659,6],[22685,1],[22686,5],[22687,4],[22697,1],[22698,5],[22699,
  4],[22723,1],[22724,7],[22725,4],[22726,10],[22763,1],[22764,5],[22765,4],[22767,1],[22768,5],[22769,
  5],[22770,5],[22771,4],[22844,1],[22845,5],[22846,4],[22848,11],[22867,1],[22868,12],[22869,1],
  [22870,13],[22871,14],[22872,15],[22873,16],[22874,4],[22907,1],[22908,5],[22909,5],[22910,5],[22911,
  4],[22928,1],[22929,5],[22930,4],[22950,18],[22951,19],[22952,5],[22953,4],[22971,1],[22972,5],
  [22973,4],[23007,1],[23008,20],[23009,21],[23010,2],[23011,3],[23012,3],[23013,3],[23014,4],[23019,
  1],[23020,5],[23021,4],[23023,6],[23051,1],[23052,5],[23053,4],[23063,1],[23064,5],[23065,4],[23088,
  1],[23089,7],[23090,5],[23091,8],[23093,9],[23128,1],[23129,5],[23130,4],[23132,1],[23133,5],[23134,
  5],[23135,5],[23136,4],[23208,1],[23209,5],[23210,4],[23212,11],[23232,1],[23233,12],[23234,1],
  [23235,13],[23236,14],[23237,15],[23238,16],[23239,4],[23271,1],[23272,5],[23273,17],[23275,1],
  [23276,5],[23277,4],[23292,1],[23293,5],[23294,4],[23315,18],[23316,19],[23317,5],[23318,4],[23336,
  1],[23337,5],[23338,4],[23372,1],[23373,20],[23374,21],[23375,3],[23376,3],[23377,2],[23378,3],
  [23379,4],[23383,1],[23384,5],[23385,4],[23387,6],[23416,1],[23417,7],[23418,4],[23428,1],[23429,
  5],[23430,4],[23453,1],[23454,5],[23455,4],[23456,10],[23493,1],[23494,7],[23495,4],[23497,1],[23498,
  5],[23499,5],[23500,5],[23501,4],[23572,1],[23573,5],[23574,4],[23576,11],[23597,1],[23598,12],
  [23599,1],[23600,13],[23601,14],[23602,15],[23603,16],[23604,4],[23635,1],[23636,5],[23637,17],
  [23640,1],[23641,7],[23642,4],[23656,1],[23657,5],[23658,4],[23680,18],[23681,19],[23682,5],[23683,
  4],[23701,1],[23702,5],[23703,4],[23737,1],[23738,20],[23739,21],[23740,3],[23741,2],[23742,2],
  [23743,3],[23744,4],[23747,1],[23748,5],[23749,4],[23751,6],[23781,1],[23782,7],[23783,5],[23784,
  8],[23786,9],[23793,1],[23794,5],[23795,4],[23819,1],[23820,5],[23821,4],[23822,10],[23858,1],[23859,
  7],[23860,5],[23861,8],[23862,1],[23863,5],[23864,5],[23865,7],[23866,4],[23936,1],[23937,5],[23938,
  4],[23940,11],[23962,1],[23963,22],[23964,1],[23965,13],[23966,14],[23967,15],[23968,16],[23969,
  4],[23999,1],[24000,5],[24001,17],[24005,1],[24006,7],[24007,5],[24008,8],[24010,9],[24020,1],[24021,
  5],[24022,4],[24045,18],[24046,19],[24047,7],[24048,4],[24066,1],[24067,5],[24068,4],[24102,1],
  [24103,20],[24104,21],[24105,2],[24106,2],[24107,2],[24108,3],[24109,4],[24118,1],[24119,5],[24120,
  4],[24122,6],[24146,1],[24147,5],[24148,4],[24158,1],[24159,7],[24160,4],[24184,1],[24185,5],[24186,
  4],[24187,10],[24224,1],[24225,5],[24226,4],[24228,1],[24229,7],[24230,7],[24231,5],[24232,5],[24233,
  8],[24235,9],[24307,1],[24308,5],[24309,4],[24311,11],[24328,1],[24329,12],[24330,1],[24331,13],
  [24332,14],[24333,15],[24334,16],[24335,4],[24363,1],[24364,5],[24365,17],[24370,1],[24371,5],[24372,
  4],[24391,1],[24392,5],[24393,4],[24411,18],[24412,19],[24413,5],[24414,4],[24432,1],[24433,7],
  [24434,5],[24435,8],[24437,9],[24468,1],[24469,20],[24470,21],[24471,2],[24472,4]],
"kind_of_step": [],
"last_holiday": 24471,
"holiday_year": 2036,
"effect_trees": {
"roots": [],},
"yearly": [],
"profiles": [],
"weights": [[-0.022604932232347493,-0.06685932211772389,-0.04465864000956402,0.0208512268670864,
  0.05406670453110411,0.051567248121804285,0.03165837263114972,0.039832653098779515,0.014466200792424715,
  0.02500322126286117,0,0,0.0561274707083379,-0.0023481235095402985,0.11979690135421604,0.1398518155511062],
  [0.006564845725192199,0.046116515691454356,0.013180625618883175,-0.0199987894946018,-0.0015709610312522398,
  -0.0010146887237012638,-0.0005633047487200212,0.0046194906937578615,0.10239864557123218,-0.08546377359281535,
  0,0,0.010687590594533747,0.0046969865104655156,-0.01395849465961325,-0.02807611469448549],[0,0,
  0,0,0,0,0,0,0,0,0,0,0,0,0,0],[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]],
"correction_trees": {
"roots": [],},
"reach": 1.71258939231105,
"growth": -0.1467111003971313,}],};
for (const name of ["eras", "series", "labelled"]) MODEL[name] = new Map(MODEL[name]);
for (const group of MODEL.groups) group.holidays = new Map(group.holidays);
