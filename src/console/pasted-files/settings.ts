import { inDropInOrder } from "../../node-config/formats/unit-file.ts";
import { splitOnce } from "../../node-config/text.ts";
import { unescaped } from "../token-address.ts";
import {
  assignmentsIn,
  filled,
  ofCommand,
  ofLines,
  ofScript,
  ofVariables,
  type Setting,
  type Variables,
} from "./commands.ts";
import { type Outline, outlinesOf } from "./outline.ts";

const entriesOf = (node: Outline = ""): [string, Outline][] =>
  typeof node === "string" ? [] : node;
const textOf = (node: Outline = ""): string => (typeof node === "string" ? node : "");
const itemsOf = (node?: Outline): Outline[] =>
  entriesOf(node).flatMap(([key, item]) => (key === "-" ? [item] : []));

/** The value of a key, which for etcd and the container engines is the last that it is given. */
function at(node: Outline | undefined, key: RegExp): Outline | undefined {
  return entriesOf(node).findLast(([name]) => key.test(name))?.[1];
}

/** A container's variables: a mapping, or a list of `NAME=value` or of names with values. */
function variablesIn(node?: Outline): Variables {
  const variables = new Map<string, string>();
  for (const [key, item] of entriesOf(node)) {
    const name = key === "-" ? textOf(at(item, /^name$/)) : key;
    const value = textOf(key === "-" ? at(item, /^value$/) : item);
    const pairs = name ? [[name, value] as const] : assignmentsIn([textOf(item)]);
    for (const [each, text] of pairs) variables.set(each, filled(text, variables));
  }
  return variables;
}

const containerKey = /^(?:image|entrypoint|command|args|env|environment)$/;

function ofContainer(node: Outline): Setting[] {
  const variables = variablesIn(at(node, /^env(?:ironment)?$/));
  const parts = [/^entrypoint$/, /^command$/, /^args$/].map((key) => at(node, key) ?? []);
  const [image, line] = [textOf(at(node, /^image$/)), parts.map(textOf).join(" ").trim()];
  const words = [image, ...parts.flatMap(itemsOf).map(textOf)].filter(Boolean);
  const settings = line
    ? ofScript(
        `${words.join(" ")} ${line.replaceAll("$$", "$").replaceAll("\n", " ")}`,
        variables,
        settingsIn,
      )
    : ofCommand(
        words.map((word) => filled(word, variables)),
        variables,
        settingsIn,
      );
  return settings ?? ofVariables(variables);
}

/** etcd's own keys: in its config file, or in the section that a platform makes variables of. */
function ofKeys(node: Outline, section: string): Setting[] {
  const isOwn = /^(?:|etcd[23]?)$/.test(section);
  const doubt = isOwn ? undefined : `It stands under ${section}, which may not be etcd's.`;
  const url = textOf(at(node, /^discovery$/i));
  return [
    { kind: "url", value: isOwn || /^https?:/.test(url) ? url : "", doubt },
    { kind: "token", value: textOf(at(at(node, /^discovery-config$/i), /^token$/i)), doubt },
    {
      kind: "token",
      value: isOwn ? textOf(at(node, /^discovery[-_]token$/i)) : "",
      doubt: section
        ? undefined
        : "In its config file etcd ignores discovery-token: it belongs under discovery-config, as token.",
    },
  ];
}

/** A file that a provisioning config holds, plain, in base64 or as a data URL. */
function ofEmbedded(text: string, node: Outline): Setting[] {
  const [header, data = text] = text.startsWith("data:") ? splitOnce(text, ",") : [""];
  const format = `${header} ${textOf(at(node, /^(?:encoding|compression)$/))}`;
  if (format.includes("gz"))
    return [
      { kind: "url", value: "gzip", doubt: "It holds a compressed file: paste that unpacked." },
    ];
  const plain = header ? unescaped(data) : data;
  const file = /b(?:ase)?64/.test(format) ? atob(plain) : plain;
  return /discovery|muster/i.test(file) ? settingsIn(file) : [];
}

function ofNode(node: Outline, section: string, seen: Set<Outline>): Setting[] {
  // Aliases may repeat a node any number of times.
  if (typeof node === "string" || seen.has(node)) return [];
  seen.add(node);
  const texts = itemsOf(node).map(textOf).filter(Boolean);
  if (/^(?:run|boot)cmd$/.test(section)) {
    const lists = itemsOf(node).flatMap((item) =>
      typeof item === "string" ? [] : ofContainer([["command", item]]),
    );
    return [...ofScript(texts.join("\n"), new Map(), settingsIn), ...lists];
  }
  const dropIns = itemsOf(at(node, /^drop[-_]?ins$/));
  if (dropIns.length > 0) {
    const nameOf = (file: Outline): string => textOf(at(file, /^name$/));
    const files = [node, ...dropIns.sort((a, b) => inDropInOrder(nameOf(a), nameOf(b)))];
    return settingsIn(files.map((file) => textOf(at(file, /^contents?$/))).join("\n"));
  }
  const isContainer = node.some(([key]) => containerKey.test(key));
  return [
    ...ofKeys(node, section),
    ...(isContainer ? ofContainer(node) : []),
    // A part of a container, or variables under another key, as in a ConfigMap.
    ...ofVariables(variablesIn(node)),
    ...(texts[0]?.startsWith("-") ? ofContainer([["args", node]]) : []),
    ...node.flatMap(([key, value]) => {
      // Compose ignores what is only there to be merged.
      if (/^x-|^(?:env|environment|command|args|entrypoint|annotations)$/.test(key)) return [];
      if (typeof value !== "string") return ofNode(value, key === "-" ? section : key, seen);
      const isFile = /^(?:contents?|inline)$/.test(key) || /^data:|\n/.test(value);
      return isFile ? ofEmbedded(value, node) : [];
    }),
  ];
}

/** Each setting of a token in a file or a command, by the precedence of whatever reads it. Throws if the text is broken. */
export function settingsIn(written: string): Setting[] {
  const text = written.replace(/\r\n?/g, "\n");
  const outlines = outlinesOf(text);
  return outlines?.flatMap((node) => ofNode(node, "", new Set())) ?? ofLines(text, settingsIn);
}
