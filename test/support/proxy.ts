import { musterWords } from "./muster.ts";
import { start } from "./processes.ts";
import { scratchDir } from "./scratch.ts";

/** `muster proxy` on a free port, unless the flags say otherwise. `inside` gives a namespace's command. */
export async function startProxy(
  readUrl,
  { flags = ["--listen", "127.0.0.1:0"], home = scratchDir(), inside = undefined } = {},
) {
  const words = [...musterWords, "proxy", readUrl, ...flags];
  const [program, args] = inside ? inside(...words) : [words[0], words.slice(1)];
  const env = { HOME: home, XDG_STATE_HOME: "", STATE_DIRECTORY: "" };
  const process = start(program, args, { env });
  const port = Number((await process.logged(/"port":(\d+)/))[1]);
  const last = () =>
    JSON.parse(process.stdout.split("\n").findLast((line) => /"members".*}$/.test(line)) ?? "{}");
  return {
    ...{ process, port, home, address: `127.0.0.1:${port}` },
    /** By its log: each member's name, with the reason if it gets no connections. */
    members: () =>
      (last().members ?? [])
        .map(({ name, avoided }) => (avoided ? `${name} ${avoided}` : name))
        .sort(),
  };
}
