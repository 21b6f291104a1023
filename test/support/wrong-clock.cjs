// Preloaded by wrong-clock.ts. It reads the offset at each call, so that a step counts at once.
const { readFileSync } = require("node:fs");

const file = process.env.WRONG_CLOCK_FILE;
const trueNow = Date.now;
Date.now = () => trueNow() + Number(readFileSync(file, "utf8"));
globalThis.Date = new Proxy(Date, {
  apply: (target) => new target(Date.now()).toString(),
  construct: (target, args, newTarget) =>
    Reflect.construct(target, args.length > 0 ? args : [Date.now()], newTarget),
});
