// JSON spells a control character in six bytes, and no number in more than 24.
const [worstCharacter, worstNumber] = [6, 24];

/** The bytes that a value takes in a document, with the comma after it. */
export function weightOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value) ?? "") + 1;
}

/** No less than a value's weight. It reads no string, and so costs a small part of weighing. */
function ceilingOf(value: unknown): number {
  if (typeof value === "string") return worstCharacter * value.length + 3;
  if (typeof value !== "object" || value === null) return worstNumber + 1;
  let sum = 3;
  if (Array.isArray(value)) for (const item of value) sum += ceilingOf(item);
  // The keys are the format's own, and plain.
  else for (const key in value) sum += key.length + 3 + ceilingOf(value[key as keyof object]);
  return sum;
}

/** Whether a value is within so many bytes. One that is far within them is not weighed. */
export function fits(value: unknown, room: number): boolean {
  return ceilingOf(value) <= room || weightOf(value) <= room;
}

/** Bytes that are handed out until they are gone. */
export class Room {
  #left: number;

  constructor(bytes: number) {
    this.#left = bytes;
  }

  /** Takes so many, if there are. */
  take(bytes: number): boolean {
    if (bytes > this.#left) return false;
    this.#left -= bytes;
    return true;
  }
}

/** The end of a list, as far back as it fits. */
export function newestThatFit<Item>(items: Item[], bytes: number): Item[] {
  if (fits(items, bytes)) return items;
  const room = new Room(bytes - weightOf([]));
  return items.slice(items.findLastIndex((item) => !room.take(weightOf(item))) + 1);
}
