// A model exported by kigi 0.1.0. It is an ES module with no dependencies.
// Call predict(row) with an object of raw values by column name, or an array in the order of
// `columns`. null, undefined, NaN and empty text are blanks.

/**
 * Dates are ISO 8601 text or Date objects, and durations are seconds.
 * @typedef {{
 *   "island": string | null,
 *   "bill_length_mm": number | null,
 *   "bill_depth_mm": number | null,
 *   "flipper_length_mm": number | null,
 *   "body_mass_g": number | null,
 *   "sex": string | null,
 *   "year": number | null,
 * } | unknown[]} Row
 */

export const classes = Object.freeze([
  "Adelie","Chinstrap","Gentoo",
]);

/**
 * @param {Row} row
 * @returns {string} The predicted class.
 */
export function predict(row) {
  const raw = rawScores(row);
  return classes[raw.indexOf(Math.max(...raw))];
}

/**
 * @param {Row} row
 * @returns {number[]} Each class's probability, in the order of `classes`.
 */
export function predictProba(row) {
  return rawScores(row);
}

/**
 * @param {Row} row
 * @returns {number[]} The score before the link.
 */
export function predictRaw(row) {
  return rawScores(row);
}

function rawScores(row) {
  const x = Object.fromEntries(read(row).map((value, i) => [columns[i].name, value]));
  const raw = [0.0, 0.0, 0.0];
  if (isBlank(x["flipper_length_mm"]) || x["flipper_length_mm"] <= 206.5) {
    if (isBlank(x["bill_length_mm"]) || x["bill_length_mm"] <= 43.35) {
      if (x["bill_length_mm"] <= 42.35) {
        raw[0] += 0.9813952097895373;  /* "Adelie" */
        raw[1] += 0.01373237567146035;  /* "Chinstrap" */
        raw[2] += 0.004872414539002165;  /* "Gentoo" */
      } else if (x["bill_depth_mm"] <= 17.45) {
        raw[0] += 0.1811390960352831;  /* "Adelie" */
        raw[1] += 0.799548834426007;  /* "Chinstrap" */
        raw[2] += 0.019312069538709703;  /* "Gentoo" */
      } else {
        raw[0] += 0.834200320525079;  /* "Adelie" */
        raw[1] += 0.06485495687498671;  /* "Chinstrap" */
        raw[2] += 0.10094472259993417;  /* "Gentoo" */
      }
    } else if (["Biscoe", "Torgersen"].includes(x["island"])) {
      raw[0] += 0.6161431293051135;  /* "Adelie" */
      raw[1] += 0.17903011226770105;  /* "Chinstrap" */
      raw[2] += 0.20482675842718537;  /* "Gentoo" */
    } else {
      raw[0] += 0.03754781157936095;  /* "Adelie" */
      raw[1] += 0.9549498447091727;  /* "Chinstrap" */
      raw[2] += 0.0075023437114662955;  /* "Gentoo" */
    }
  } else if (["Dream", "Torgersen"].includes(x["island"])) {
    raw[0] += 0.2554776814063494;  /* "Adelie" */
    raw[1] += 0.6275826966958301;  /* "Chinstrap" */
    raw[2] += 0.11693962189782048;  /* "Gentoo" */
  } else {
    raw[0] += 0.007257945902788922;  /* "Adelie" */
    raw[1] += 0.0070333579369286706;  /* "Chinstrap" */
    raw[2] += 0.9857086961602824;  /* "Gentoo" */
  }
  return raw;
}

const BLANK = NaN; // No comparison is true of it.
const isBlank = Number.isNaN;
// Among numbers and dates these are blanks too.
const BLANK_WORDS = [
  "","#calc!","#div/0!","#error!","#n/a","#name?","#null!","#num!","#nv","#ref!","#spill!",
  "#value!","#wert!","(blank)","(null)","(空白)","*","***","-","--","---",".","..","...",
  "0000-00-00","0000-00-00 00:00:00","0000/00/00","<na>","?","\\n","missing","n.a","n.a.","n/a",
  "na","nan","nat","nil","none","null","unknown","‐","–","—","―","…","−","なし","ー","不明","未入力",
  "未回答","未記入","欠損","欠測","無し","無回答","空欄","空白","該当なし","－","？",
];

function read(row) {
  const listed = Array.isArray(row) || ArrayBuffer.isView(row);
  if (listed ? row.length !== columns.length : typeof row !== "object" || row === null) {
    throw new TypeError("A row should give one value for each of these columns: " + columns.map(({ name }) => name).join(", "));
  }
  return columns.map(({ name }, i) => {
    if (!listed && !(name in row)) throw new TypeError("The row has no value, not even a blank, for the column " + name);
    const given = row[listed ? i : name];
    if (given === null || given === undefined || given === "" || isBlank(given)) return BLANK;
    const value = READERS[i](given);
    if (value !== undefined) return value;
    if (typeof given === "string" && BLANK_WORDS.includes(given.trim().toLowerCase())) return BLANK;
    throw new TypeError("This value does not suit the kind of column " + `${name}: ${String(given)}`);
  });
}

// A reader gives undefined for a value that it cannot use.
function readNumber(value) {
  if (typeof value === "number") return value;
  if (typeof value === "boolean" || typeof value === "bigint") return Number(value);
  if (typeof value !== "string") return undefined;
  // What Python reads: full-width digits too, and 1_000.
  const digits = value.trim().replace(/\p{Nd}/gu, (digit) => digit.normalize("NFKC"));
  const text = digits.replace(/(\d)_(?=\d)/g, "$1").replace(/inf(inity)?$/i, "Infinity");
  return /^[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|infinity|nan)$/i.test(text) ? Number(text) : undefined;
}

function readNumberOrTruth(value) {
  const word = typeof value === "string" ? ["false", "true"].indexOf(value.toLowerCase()) : -1;
  return word < 0 ? readNumber(value) : word;
}

// A number counts as the label that spells it: 7 as "007".
function textReader({ labels }, unseen = BLANK, asCode = false) {
  const known = new Map(labels.map((label, code) => [label, asCode ? code : label]));
  const byNumber = new Map(labels.map((label) => [readNumberOrTruth(label), known.get(label)]));
  byNumber.delete(undefined);
  return (value) => {
    if (typeof value === "string") return known.get(value) ?? unseen;
    const number = readNumber(value);
    if (number === undefined || (labels.length && !byNumber.size)) return undefined;
    const spelled = value === true ? "True" : value === false ? "False" : String(value);
    return known.get(spelled) ?? byNumber.get(number) ?? unseen;
  };
}

/** Each column: its labels if the model asks about them, and the range of most training values. */
export const columns = [
  { name: "island", kind: "text", labels: [
    "Biscoe","Dream","Torgersen",
] },
  { name: "bill_length_mm", kind: "number", range: [33.3, 55.8] },
  { name: "bill_depth_mm", kind: "number", range: [13.25, 21.15] },
  { name: "flipper_length_mm", kind: "number", range: [175, 230] },
  { name: "body_mass_g", kind: "number", unused: true },
  { name: "sex", kind: "text", unused: true, labels: [] },
  { name: "year", kind: "number", unused: true },
];

const READERS = [
  textReader(columns[0], BLANK),
  readNumber,
  readNumber,
  readNumber,
  readNumber,
  textReader(columns[5], BLANK),
  readNumber,
];
