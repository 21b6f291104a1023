import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./muster.ts";

const markdownIn = (folder) =>
  readdirSync(join(root, folder), { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));

export const pages = ["README.md", "CHANGELOG.md", ...["docs", "examples"].flatMap(markdownIn)];

export const textOf = (page) => readFileSync(join(root, page), "utf8");

/** A page's blocks of shell commands. */
export const commandsIn = (page) =>
  [...textOf(page).matchAll(/^( *)```sh\n([\s\S]*?)^\1```/gm)].map(([, , block]) => block);
