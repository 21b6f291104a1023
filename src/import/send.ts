import type * as z from "zod";
import type { ServiceClient } from "../api/client.ts";
import { importAnswerSchema, type importBatchSchema, tokensPerBatch } from "../api/import-batch.ts";
import type { OldToken } from "../discovery/import/old-token.ts";
import { oldTokenSchema } from "../discovery/import/old-token.ts";
import { limits } from "../discovery/limits.ts";
import type { ImportVerdict } from "../fleet/import-verdict.ts";
import type { Found, Obstacle, Progress } from "./found.ts";

/** What holds for every token of an import. */
export type ImportSettings = Omit<z.infer<typeof importBatchSchema>, "tokens">;

/** What became of a token that was found. */
export type ImportResult = Pick<Found, "from" | "path"> & ImportVerdict;

type Offer = Extract<Found, { token: OldToken }>;

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** Posts one batch. An empty one only asks whether the service takes the key and the settings. */
export function postBatch(
  client: ServiceClient,
  settings: ImportSettings,
  offers: readonly Offer[],
): Promise<{ results: ImportVerdict[] }> {
  const tokens = offers.map(({ token }) => token);
  return client.call("POST", "/imports", importAnswerSchema, { ...settings, tokens });
}

/** Why the service would refuse a whole batch for this token. */
function obstacleTo({ token }: Offer, room: number): Obstacle | undefined {
  if (bytesOf(token.size) > limits.valueBytes)
    return {
      code: "invalid",
      detail: `its size is ${token.size.length} characters long, and no number`,
    };
  if (bytesOf(token) >= room) {
    const detail = `its ${token.entries.length} entries do not fit into one request of ${limits.bodyBytes} bytes. Delete those that are no members, and import it again`;
    return { code: "invalid", detail };
  }
  const [issue] = oldTokenSchema.safeParse(token).error?.issues ?? [];
  return issue && { code: "invalid", detail: `${issue.path.join(".")}: ${issue.message}` };
}

function* batchesOf(offers: readonly Offer[], room: number): Generator<Offer[]> {
  let batch: Offer[] = [];
  let bytes = 0;
  for (const offer of offers) {
    const size = bytesOf(offer.token) + 1;
    if (batch.length === tokensPerBatch || bytes + size > room) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(offer);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}

/** Offers tokens to the service. If it fails, the rest are reported as not sent, beside what is known. */
export async function sendTokens(
  client: ServiceClient,
  settings: ImportSettings,
  all: readonly Found[],
  progress: Progress,
): Promise<ImportResult[]> {
  const room = limits.bodyBytes - bytesOf({ ...settings, tokens: [] });
  const verdicts = new Map<Found, ImportVerdict>();
  const offers: Offer[] = [];
  for (const found of all) {
    const obstacle = "token" in found ? obstacleTo(found, room) : found;
    if (obstacle) {
      const { code, detail } = obstacle;
      verdicts.set(found, { outcome: "skipped", state: null, code, detail });
    } else if ("token" in found) offers.push(found);
  }
  let failure = "it gave no verdict";
  try {
    for (const batch of batchesOf(offers, room)) {
      const { results } = await postBatch(client, settings, batch);
      for (const [index, offer] of batch.entries()) {
        const verdict = results[index];
        if (verdict) verdicts.set(offer, verdict);
      }
      progress(settings.dryRun ? "tokens checked" : "tokens sent", verdicts.size, all.length);
    }
  } catch (error) {
    failure = (error as Error).message;
  }
  const unconfirmed: ImportVerdict = {
    ...{ outcome: "skipped", state: null, code: "interrupted" },
    detail: `the service did not confirm it (${failure}). Run the import again`,
  };
  return all.map((found) => ({
    from: found.from,
    path: found.path,
    ...(verdicts.get(found) ?? unconfirmed),
  }));
}
