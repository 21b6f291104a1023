// The one rule for what must not leave in a log, an audit event, a metric or a read URL's answer.

/** The shape of a minted token, a read id, a generated key and a cluster's secret. */
export const secretLike: RegExp = /[a-z\d]{32,}/gi;

/** What is known of a text, beyond what its shapes tell. */
export interface Known {
  /** Tokens' ids and paths, which may have any shape. */
  tokens?: readonly string[];
  /** Keys, however short. */
  keys?: readonly string[];
  /** What only looks like a token, in lower case: see `lookalikesIn`. */
  spared?: ReadonlySet<string>;
}

/** Gives a text without what is secret in it. */
export type Mask = (text: string) => string;

/** A spelling of a secret, in lower case, and what takes its place. */
type Needle = [secret: string, label: string];

interface Span {
  start: number;
  end: number;
  label: string;
}

const uuid = /[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}/gi;
const clusterSecret = /\b[a-f\d]{64}\b/gi;
const tokenPath = /(?<=\/(?:v2\/keys|_etcd\/registry|api\/v1\/tokens)\/)[^\s'"`]+/gi;
const login = /(?<=:\/\/)[^\s/@'"]+(?=@)/g;
/** Also one that was escaped again. */
const escaped = /%(?:25)*([\da-f]{2})/gi;
/** Written out, as V8 then skips ahead, which it does not for {32}. */
const longRun = new RegExp("[\\w-]".repeat(32));
/** Most texts have nothing that a shape needs, and cost only this test. */
const isSuspect = (text: string): boolean =>
  text.includes("/") || text.includes("%") || longRun.test(text);

/** Hiding a key that may be a common word would give it away, and garble what is around it. */
const shortestOwnKey = 12;
/** The keys that this process was given. */
export const ownKeys: string[] = [];
const ownNeedles: Needle[] = [];

/** Has a key masked from now on, whatever its shape. */
export function maskAlways(key: string): void {
  ownKeys.push(key);
  // A generated key is caught by its shape, which spares each line a search.
  if (key.length >= shortestOwnKey && key.match(secretLike)?.[0] !== key)
    ownNeedles.push(...needlesOf([key], "[key]"));
}

/** Lower case of the same length. */
const fold = (text: string): string => text.replaceAll("İ", "i").toLowerCase();

const byteOf = (_: string, hex: string): string => String.fromCharCode(Number.parseInt(hex, 16));

/** A secret as it is typed, and as the bytes that its escapes give. */
function spellingsOf(secret: string): string[] {
  if (!/[^ -$&-~]/.test(secret)) return [fold(secret)];
  const bytes = String.fromCharCode(...new TextEncoder().encode(secret));
  return [secret, secret.replace(escaped, byteOf), bytes.replace(escaped, byteOf)].map(fold);
}

const needlesOf = (secrets: readonly string[], label: string): Needle[] =>
  secrets
    .filter(Boolean)
    .flatMap(spellingsOf)
    .map((spelling) => [spelling, label]);

/** The start of an id is how logs name its token. */
function labelOf(run: string): string {
  if (run.search(clusterSecret) === 0) return "[secret]";
  return /^[a-f\d-]{32,36}$/i.test(run) ? `${run.slice(0, 8)}...` : "[key]";
}

function findSpans(text: string, secrets: readonly Needle[], { spared }: Known): Span[] {
  const spans: Span[] = [];
  const folded = secrets.length > 0 ? fold(text) : "";
  for (const [secret, label] of secrets)
    for (let start = folded.indexOf(secret); start >= 0; ) {
      const end = start + secret.length;
      spans.push({ start, end, label });
      start = folded.indexOf(secret, end);
    }
  if (!isSuspect(text)) return spans;
  const shapes = [[tokenPath, "[token]"], [login, "[login]"], [uuid], [secretLike]] as const;
  for (const [shape, label] of shapes)
    for (const { 0: run, index: start } of text.matchAll(shape))
      if (label || !spared?.has(run.toLowerCase()))
        spans.push({ start, end: start + run.length, label: label ?? labelOf(run) });
  return spans;
}

/** The spans of the text with its escapes undone, at their places in the text itself. */
function findEscapedSpans(text: string, secrets: readonly Needle[], known: Known): Span[] {
  const places: number[] = [];
  let place = 0;
  for (const { 0: whole, index } of text.matchAll(escaped)) {
    while (place <= index) places.push(place++);
    place = index + whole.length;
  }
  if (places.length === 0) return [];
  while (place <= text.length) places.push(place++);
  return findSpans(text.replace(escaped, byteOf), secrets, known).map(({ start, end, label }) => ({
    start: places[start] ?? 0,
    end: places[end] ?? text.length,
    label,
  }));
}

function hide(text: string, secrets: readonly Needle[], known: Known): string {
  if (secrets.length === 0 && !isSuspect(text)) return text;
  // Both readings count, as a stray % before a token would take its first two digits for an escape.
  const spans = findSpans(text, secrets, known);
  const all = text.includes("%") ? [...findEscapedSpans(text, secrets, known), ...spans] : spans;
  if (all.length === 0) return text;
  let [safe, done] = ["", 0];
  for (const { start, end, label } of all.sort((a, b) => a.start - b.start)) {
    if (start >= done) safe += text.slice(done, start) + label;
    done = Math.max(done, end);
  }
  return safe + text.slice(done);
}

/** Hides tokens, keys and secrets, in any letter case and however much of them is percent-encoded. */
export function maskOf(known: Known): Mask {
  const { tokens = [], keys = [] } = known;
  let shortest = shortestOwnKey;
  for (const { length } of [...tokens, ...keys]) shortest = Math.min(shortest, length || shortest);
  let secrets: Needle[] | undefined;
  return (text) => {
    // A mint's audit event ends here.
    if (text.length < shortest && !isSuspect(text)) return text;
    secrets ??= [...needlesOf(tokens, "[token]"), ...needlesOf(keys, "[key]"), ...ownNeedles];
    return hide(text, secrets, known);
  };
}

/** The mask for a text of which nothing is known. */
export const mask: Mask = (text) => hide(text, ownNeedles, {});

/** JSON's values with each of their texts passed through a mask, the keys too. */
export function maskAll<Value>(value: Value, maskText: Mask = mask): Value {
  if (typeof value === "string") return maskText(value) as Value;
  if (Array.isArray(value)) return value.map((each) => maskAll(each, maskText)) as Value;
  if (typeof value !== "object" || value === null) return value;
  const pairs = Object.entries(value).map(([key, each]) => [
    maskText(key),
    maskAll(each, maskText),
  ]);
  return Object.fromEntries(pairs);
}

/** A line of JSON that stays JSON. Few need more than one look. */
export function maskJsonLine(line: string): string {
  if (!line.includes("\\") && mask(line) === line) return line;
  return `${JSON.stringify(maskAll(JSON.parse(line)))}\n`;
}

/** Machine ids, UUIDs and load balancers' names are shaped like tokens, and nodes go by them. A generated key has capitals. */
export function lookalikesIn(names: readonly string[]): Set<string> {
  const text = names.join(" ");
  const runs = (text.match(secretLike) ?? []).filter(
    (run) => run.length < 64 && !(/[a-z]/.test(run) && /[A-Z]/.test(run)),
  );
  return new Set([...runs, ...(text.match(uuid) ?? [])].map((run) => run.toLowerCase()));
}

/** For a message to the person who typed the command, whose own URLs and keys are no news to them. */
export function maskClusterSecrets(text: string): string {
  return text.replace(clusterSecret, labelOf);
}
