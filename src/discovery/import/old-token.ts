import * as z from "zod";
import { limits } from "../limits.ts";
import { checkName, idOfPath } from "../paths.ts";
import { Refusal } from "../refusal.ts";
import { parseSize } from "../size.ts";

/** The most spellings that one token is traced by. */
export const seedsPerToken = 8;

const pair = { key: z.string(), value: z.string() };
const lifeId = z.string().regex(/^[0-9a-f]{16}-[0-9a-f]{16}$/);

/** A token to import. Its path, size and entries are judged later, so that a bad one costs only itself. */
export const oldTokenSchema = z
  .strictObject({
    path: z.string().describe("`/TOKEN` or `/v2/keys/PREFIX/NAME`, unescaped"),
    size: z.string().describe("The value of `_config/size`"),
    protocol: z.enum(["v2", "v3"]),
    entries: z.array(
      z.strictObject({
        ...pair,
        index: z
          .int()
          .min(0)
          .max(2 ** 52)
          .describe("The index or revision that created it"),
      }),
    ),
    seeds: z
      .array(z.string().max(1024))
      .max(seedsPerToken)
      .describe("Spellings of the old URL. One is kept where an entry's key derives from it"),
    targetSize: z.int().min(1).max(limits.maxSize).optional(),
    pinned: z.boolean().optional(),
    life: z.int32().min(1).optional(),
    lifeId: lifeId.optional(),
    founding: z
      .strictObject({
        founders: z.array(z.strictObject(pair)).min(1),
        clusterId: z
          .string()
          .regex(/^[0-9a-f]{1,16}$/)
          .nullable(),
        // The keys of those who came too late.
        overflow: z.array(z.string()),
        // The lives that its data dirs may be from; none if any may be.
        lifeIds: z.array(lifeId).max(limits.ancestors),
        // Its snapshots may hold writes that a return to older data undid.
        hasGoneBack: z.literal(true).optional(),
      })
      .optional()
      .describe("From another Muster. Without it, the first `size` entries are the founders"),
  })
  .meta({ id: "OldToken" });

export type OldToken = z.infer<typeof oldTokenSchema>;
export type OldEntry = OldToken["entries"][number];

/** What a path without `/v2/keys` cannot start with, as the service answers there itself. */
const routeNames = [
  ...["api", "assets", "downloads", "health", "metrics", "new", "v2"],
  ...["check.sh", "install.sh", "robots.txt"],
];

/** The id under which Muster serves a path. */
export function idAtPath(path: string): string {
  return path.startsWith("/v2/keys/") ? idOfPath(path.slice("/v2/keys".length)) : path.slice(1);
}

function refuse(message: string): never {
  throw new Refusal("invalid-request", message);
}

/** JSON can carry half of a character, which no URL can. */
function checkSpelling(name: string): string {
  if (/\p{Cs}/u.test(name)) refuse(`${JSON.stringify(name)} is not valid Unicode`);
  return checkName(name);
}

function checkPath(path: string): void {
  const name = checkSpelling(idAtPath(path));
  if (!/^(\/v2\/keys(\/[^/]+)+|\/[^/]+)$/.test(path) || path.split("/").includes("_config"))
    refuse("its path must be /TOKEN or /v2/keys/PREFIX/NAME, with no part named _config");
  if (path === `/${name}` && routeNames.includes(name))
    refuse(`Muster answers at ${path} itself, so no node could reach a token there`);
}

function checkEntries(entries: readonly Pick<OldEntry, "key" | "value">[]): void {
  if (entries.length > limits.entriesPerToken)
    refuse(`it has ${entries.length} entries, and a token holds at most ${limits.entriesPerToken}`);
  if (new Set(entries.map(({ key }) => key)).size < entries.length) refuse("it lists a key twice");
  for (const { key, value } of entries) {
    if (checkSpelling(key) === "" || key === "_config" || key.includes("/"))
      refuse(`it holds ${JSON.stringify(key)}, and a token holds no directories`);
    if (Buffer.byteLength(value) > limits.valueBytes)
      refuse(`the value of ${JSON.stringify(key)} is longer than ${limits.valueBytes} bytes`);
  }
}

/** Refuses a token that Muster could not hold whole, or not serve at its old path. */
export function checkOldToken({ path, size, entries, founding }: OldToken): void {
  checkPath(path);
  parseSize(size);
  checkEntries(entries);
  checkEntries(founding?.founders ?? []);
}
