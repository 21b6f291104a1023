import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { Command } from "commander";
import { expect, test } from "vitest";
import { commandGroups } from "../../src/cli/command-groups.ts";
import { commandsIn, pages, textOf } from "../support/manual.ts";
import { muster, root } from "../support/muster.ts";
import { output } from "../support/processes.ts";

const proseOf = (page) => textOf(page).replace(/^( *)```[\s\S]*?^\1```/gm, "");

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

function leadsSomewhere(address) {
  const [file, anchor] = address.split("#");
  return existsSync(join(root, file)) && (!anchor || anchorsOf(file).includes(anchor));
}

const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)].map(([, link]) =>
    link.startsWith("#") ? page + link : join(dirname(page), link),
  );

test.each(pages)("each link in %s leads to a file, and to one heading", (page) => {
  expect(linksOf(page).filter((link) => !leadsSomewhere(link))).toEqual([]);
  expect(anchorsOf(page)).toEqual([...new Set(anchorsOf(page))]);
});

test("each page that another file names exists", async () => {
  const search = ["grep", "-ohE", "docs/[a-z/-]+\\.md(#[a-z0-9-]+)?", "--", ":!*.md"];
  const named = await output("git", [...search, ":!test/fixtures"], { cwd: root });
  expect(named.match(/.+/g).filter((address) => !leadsSomewhere(address))).toEqual([]);
});

test("the README leads to every page", () => {
  const manual = pages.filter((page) => page.startsWith("docs/"));
  expect(linksOf("README.md")).toEqual(expect.arrayContaining(manual));
});

test("no command has a comment, which an interactive zsh would run", () => {
  const lines = pages
    .flatMap(commandsIn)
    .filter((block) => !block.trim().startsWith("#!"))
    .flatMap((block) => block.split("\n"));
  expect(lines.filter((line) => /(^|\s)#\s/.test(line))).toEqual([]);
});

test("each command of Muster that the manual names exists, with its flags", async () => {
  const program = new Command("muster");
  for (const [name, load] of Object.values(commandGroups).flatMap(Object.entries))
    (await load())(program.command(name));
  const isKnown = (line) => {
    const words = line.split(/\s+/).slice(1);
    let command = program;
    for (const word of words) {
      if (command.commands.length === 0 || !/^[a-z][a-z-]*$/.test(word)) break;
      command = command.commands.find((each) => each.name() === word);
      if (!command) return false;
    }
    const flags = ["--help", ...command.options.map(({ long }) => long)];
    const own = line.split(/[ []-- /)[0].match(/(?<=[ [])--[a-z][a-z-]*/g) ?? [];
    return command.name() === "etcdctl" || own.every((flag) => flags.includes(flag));
  };
  const named = pages
    .filter((page) => page !== "CHANGELOG.md")
    .flatMap((page) => [
      ...(proseOf(page).match(/(?<=`(sudo )?)muster [a-z][^`|;&]*/g) ?? []),
      ...commandsIn(page).flatMap(
        (block) =>
          block.replaceAll("\\\n", " ").match(/(?<=^ *|sudo |\$\()muster [a-z][^|;&)\n]*/gm) ?? [],
      ),
    ]);
  expect(named.length).toBeGreaterThan(200);
  expect(named.filter((line) => !isKnown(line))).toEqual([]);
});

test("--help groups the commands in the README's order, and tells the two backups apart", async () => {
  const { stdout } = await muster(["--help"]);
  const groups = stdout.split("\n\n").filter((part) => /^[A-Z].*:\n {2}[a-z]/.test(part));
  const groupOf = (name) => groups.findIndex((group) => group.includes(`\n  ${name} `));
  expect(["serve", "token", "doctor", "install", "run"].map(groupOf)).toEqual([0, 0, 1, 2, 2]);
  expect(groups[groupOf("snapshot")]).toMatch(/^Back up and restore a cluster's data/);
  expect(groups[groupOf("backup")]).toMatch(/^Look after the service.* none of etcd's keys/);
});
