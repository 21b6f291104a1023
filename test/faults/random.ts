import { hash } from "node:crypto";

/** A stream of choices that its labels decide, so that one actor's timing never shifts another's. */
export function randomFrom(...labels) {
  let drawn = 0;
  const fraction = () => hash("md5", `${labels} ${drawn++}`, "buffer").readUInt32BE() / 2 ** 32;
  const below = (limit) => Math.floor(fraction() * limit);
  return { below, chance: (odds) => fraction() < odds, pick: (list) => list[below(list.length)] };
}
