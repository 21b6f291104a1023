import { asWritten, defer, isSettled } from "../node-config/deferred.ts";
import { limits } from "../node-config/limits.ts";
import { secretLike } from "../text/mask.ts";
import type { Setting } from "./pasted-files/commands.ts";
import { settingsIn } from "./pasted-files/settings.ts";
import { tokenAt } from "./token-address.ts";

/** What was typed or pasted. It holds all that may go to the service. */
export interface Reading {
  /** A token, or words to look for. Empty if there are none, or there is a problem. */
  text: string;
  /** The text is a token from an address or a setting, and so is no name. */
  isToken?: boolean;
  /** Why there is no text. */
  problem?: string;
  /** The tokens that may be meant. None is sent until the person picks it. */
  candidates?: string[];
}

/** The reading of a key or a secret. */
export const keyRefusal: Reading = {
  text: "",
  problem: "That looks like a key or a secret, so it was not sent.",
};

const anyUrl = /https?:\/\/[^\s"'`<>\\,;|]+/g;
const distinct = (texts: (string | undefined)[]): string[] => [
  ...new Set(texts.flatMap((text) => text || [])),
];

/** A setting's token. Nothing if it has a placeholder, or a variable that the text does not set. */
function tokenOf({ kind, value }: Setting): string | undefined {
  const text = asWritten(value).trim();
  // Where line breaks were lost, the next assignment follows an empty one.
  if (kind === "token")
    return /^\$|\$[{(]|\{\{|^<|[A-Z]=/.test(text) || !isSettled(value) ? undefined : text;
  const path = text.replace(/^.*?:\/\/[^/]*/, "");
  return /[$<{`\s]/.test(path) || !isSettled(value.slice(value.lastIndexOf("/")))
    ? undefined
    : tokenAt(text);
}

function ofSettings(all: readonly Setting[]): Reading | undefined {
  const inForce = all.filter(({ value, doubt }) => value.trim() && !doubt);
  const candidates = distinct(inForce.map(tokenOf));
  const [text = "", another] = candidates;
  if (another) return { text: "", problem: "This sets more than one token.", candidates };
  const open = inForce.filter((setting) => !tokenOf(setting));
  if (open.length > 0) {
    const problem =
      "Its discovery setting has a placeholder, a variable that is set elsewhere, or no token.";
    // A variable's default.
    const defaults = open.map((each) => ({ ...each, value: each.value.replaceAll(defer(""), "") }));
    return { text: "", problem, candidates: distinct([text, ...defaults.map(tokenOf)]) };
  }
  if (text) return { text, isToken: true };
  const doubted = all.filter(({ doubt }) => doubt);
  const problem = doubted.find(({ value }) => value)?.doubt;
  return problem ? { text: "", problem, candidates: distinct(doubted.map(tokenOf)) } : undefined;
}

const urlsIn = (text: string): string[] => text.match(anyUrl) ?? [];
const tokensIn = (urls: string[]): string[] => distinct(urls.map((url) => tokenAt(url, false)));

function ofFile(text: string): Reading | undefined {
  try {
    return ofSettings(settingsIn(text));
  } catch (error) {
    const cause = error instanceof Error ? error.message : "";
    // A unit is read behind a heading of its own, so its line numbers are not the paste's.
    const problem = `This cannot be read: ${cause.replace(/^line \d+: /, "")}.`;
    // A template or a diff is no valid file, and still shows its token.
    return { text: "", problem, candidates: tokensIn(urlsIn(text)) };
  }
}

/** A line that is an address, a token, a name or other words, and no setting or command. */
function ofWords(line: string): Reading | undefined {
  const bare = line
    .replace(/\s#.*|\\$/, "")
    .trimEnd()
    .replace(/^(["'])(.*)\1$/, "$2")
    .replace(/(?<=:\/\/)[^/]*@/, "");
  const isAddress = /^(?:https?:\/\/|#\/|[\w.:[\]-]+\/(?![^?]*=))\S*$/.test(bare);
  const token = isAddress ? tokenAt(bare) : undefined;
  const text = token ?? (isAddress ? bare.replace(/\/?\?.*|\/$/, "") : bare);
  // But for a host's port and an IPv6 address, a colon follows a key.
  const hasKey = bare.includes(":") && !/^(?:[\w.-]*:\d*|[[\]\da-f:.]+)$/i.test(bare);
  if (!isAddress && (hasKey || /=|(?:^|\s)[-#]/.test(bare))) return undefined;
  // A minted token and a machine's id have 32 characters, and no capitals.
  const isSecret = text.match(secretLike)?.some((run) => !/^[a-z\d]{32}$/.test(run));
  if (token && !/\b[\da-f]{64}\b/i.test(token)) return { text, isToken: true };
  if (isSecret || (/\s/.test(text) && text.match(secretLike))) return keyRefusal;
  return { text };
}

/** Tokens that no setting holds. Only a URL of this service, outside a comment, is taken unasked. */
function ofMentions(text: string, host: string): Reading {
  const uncommented = text.replace(/(?:^ *;|(?:^|\s)#).*/gm, "").trim();
  const stated = urlsIn(uncommented);
  const [own, another] = tokensIn(stated.filter((url) => url.split("/")[2] === host));
  const isFile = uncommented.includes("\n");
  if (own && !another && !isFile) return { text: own, isToken: true };
  // A node's URL, as a flag or an entry has it.
  const [nodeUrl = "", second] = stated;
  if (!isFile && !second && /^https?:\/\/[^/@]+:\d+\/?$/.test(nodeUrl)) return { text: nodeUrl };
  const lone = isFile ? undefined : /^"?token"?:\s*["']?([^\s"',]+)/.exec(text)?.[1];
  const problem = "No discovery setting of etcd or the agent was found in this.";
  return { text: "", problem, candidates: distinct([...tokensIn(urlsIn(text)), lone]) };
}

/**
 * The token that etcd or the agent would take from a file, a line of one or a command; or the one at an address.
 * Other words, such as a name or a node's URL, come back fit for a search. `host` is this service's.
 */
export function readPaste(pasted: string, host: string): Reading {
  if (pasted.length > limits.fileBytes) return { text: "", problem: "This is too long to read." };
  const lines = pasted
    .replace(/[\uFEFF\u200B]|^[ \t]*```.*/gm, "")
    .replaceAll("\u00A0", " ")
    .replace(/[\u201C\u201D]/g, '"')
    .replace(/[\u2018\u2019]/g, "'")
    .split(/\r\n?|\n/);
  const margin = lines.reduce(
    (least, line) => (line.trim() ? Math.min(least, line.search(/\S/)) : least),
    pasted.length,
  );
  const text = lines.map((line) => line.slice(margin)).join("\n");
  const trimmed = text.trim();
  const isLine = !trimmed.includes("\n");
  // A line that was picked by itself is meant, even if it is a comment.
  const reading = isLine
    ? (ofWords(trimmed) ?? ofFile(trimmed.replace(/^[#;]\s*|,$/g, "")))
    : ofFile(text);
  return reading ?? ofMentions(trimmed, host);
}

/** How to ask the audit log for a token. It knows a random one by its start, so no query needs the rest. */
export function auditReferenceOf(token: string): string {
  return /^[\da-f]{32}$/.test(token) ? token.slice(0, 8) : token;
}
