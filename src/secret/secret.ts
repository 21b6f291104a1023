/** What a cluster's nodes share and the service never sees: 32 random bytes, in lower-case hex. */
export type Secret = string;

/** A node's secrets: one, or while it is replaced the new one and then the old. */
export type Secrets = readonly [Secret] | readonly [Secret, Secret];

/** The variables that give them. */
export const secretVariables = { text: "MUSTER_SECRET", file: "MUSTER_SECRET_FILE" } as const;

/** A new secret. The console makes one in the browser, so this uses nothing of Node. */
export function newSecret(): Secret {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// Random bytes have fewer different digits than this once in 10^19 tries.
const leastDigits = 8;

function parseSecret(text: string): Secret {
  const secret = text.toLowerCase();
  if (!/^[0-9a-f]{64}$/.test(secret))
    throw new Error(
      `it must be 64 hex digits, and ${/^[0-9a-f]*$/.test(secret) ? `has ${secret.length}` : "has other characters"}. A passphrase could be guessed from a certificate. For a new cluster, make a secret with \`muster secret\``,
    );
  if (new Set(secret).size < leastDigits)
    throw new Error("it is not random. For a new cluster, make a secret with `muster secret`");
  return secret;
}

/** Reads `SECRET` or `NEW,OLD`, also as an editor or an environment file has it. No error repeats the text. */
export function parseSecrets(text: string): Secrets {
  if (text.includes("\0"))
    throw new Error("it is not text in UTF-8. It may have been saved as UTF-16");
  const uncommented = text.replace(/(^|\s)#.*/g, "");
  const value =
    [...uncommented.matchAll(/^\s*(?:export\s+)?MUSTER_SECRET=(.*)/gm)].at(-1)?.[1] ?? uncommented;
  const [first = "", second, third] = value
    .split(",")
    .map((part) => part.replace(/^[\s"']+|[\s"']+$/g, ""));
  if (/^\w{64}\s+\w{64}$/.test(first) || third !== undefined)
    throw new Error("it must be one secret, or the new and the old one joined by a comma");
  const newest = parseSecret(first);
  const former = second === undefined ? newest : parseSecret(second);
  return former === newest ? [newest] : [newest, former];
}
