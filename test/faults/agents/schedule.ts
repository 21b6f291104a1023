import { randomFrom } from "../random.ts";
import { clockSteps, faults, overlappable, passing } from "./faults.ts";

// Five members leave no standby, so the cluster soon shrinks again.
const stepsAtFive = 2;

/** Steps of one fault, or of two at once. Kinds are dealt like cards, so each comes up in turn. */
export function scheduleOf(seed, count, kinds = Object.keys(faults)) {
  const random = randomFrom(seed, "schedule");
  const steps = [];
  let deck = [];
  let shrinkAt = -1;
  while (steps.flat().length < count) {
    if (deck.length === 0) deck = [...kinds];
    const isShrinking = steps.length === shrinkAt;
    const [kind] = isShrinking ? ["resize"] : deck.splice(random.below(deck.length), 1);
    if (kind === "resize") shrinkAt = steps.length > shrinkAt ? steps.length + 1 + stepsAtFive : -1;
    const onTop = kinds.filter((each) => each in (kind in overlappable ? passing : clockSteps));
    const isOverlapped = onTop.length > 0 && random.chance(0.35);
    steps.push(isOverlapped ? [kind, random.pick(onTop)] : [kind]);
  }
  return steps;
}
