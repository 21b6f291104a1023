import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { variablesPath } from "./unit.ts";
import type { Variables } from "./variables.ts";

/** The unit could not keep its snapshots. */
export class StoreRefuses extends Error {
  constructor(location: string, user: string, cause: string) {
    const advice = location.startsWith("s3://")
      ? `The unit has only the AWS_ variables of this shell and of ${variablesPath}${user === "root" ? "" : ", and not root's ~/.aws"}: export AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION if it lacks those, or mend the bucket`
      : "Mend the folder, or give another --snapshot-to";
    super(
      `the unit's user, ${user}, cannot keep snapshots in ${cause}. ${advice}. No unit was stopped or written, and no data was moved`,
    );
  }
}

/** Has `muster`, which these words start, try a store with nothing but the unit's user and variables. */
export async function tryStoreAsUnit(
  muster: readonly string[],
  location: string,
  user: string,
  variables: Variables,
): Promise<void> {
  const words = ["-u", user, "--", ...muster, "snapshot", "try-store", location];
  const env = { PATH: process.env.PATH, ...variables };
  await promisify(execFile)("runuser", words, { env, cwd: "/" }).catch(
    ({ stderr, message }: Error & { stderr?: string }) => {
      const cause = /^muster: (.*?)\.?$/m.exec(stderr ?? "")?.[1];
      throw new StoreRefuses(location, user, cause ?? `${location}: ${stderr?.trim() || message}`);
    },
  );
}
