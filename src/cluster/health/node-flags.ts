import { formatPeriod } from "../../text/time.ts";
import { type SharedSettings, sharedEtcdFlags } from "../agents/shared-settings.ts";
import type { JudgedMember } from "./members.ts";
import { onceEach } from "./once.ts";

/** A member's settings. An agent that has not proven its member's secret has none, and nor has one of an earlier release. */
export function settingsOf({ agent, agents }: JudgedMember): SharedSettings | undefined {
  return agent?.shared ?? agents.find(({ shared }) => shared)?.shared;
}

function commonest<Value>(values: readonly Value[]): Value | undefined {
  const counts = new Map<Value, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const most = Math.max(...counts.values());
  // A tie goes to a flag that was given.
  return values.find((value) => value !== undefined && counts.get(value) === most);
}

/** Each setting as most members have it. A store that any of them names goes first, so that no new node ends the backups. */
export const clusterSettings = onceEach((members: readonly JudgedMember[]): SharedSettings => {
  const all = members.flatMap((member) => settingsOf(member) ?? []);
  const names = new Set(all.flatMap(Object.keys) as (keyof SharedSettings)[]);
  const usual: SharedSettings = Object.fromEntries(
    [...names].map((name) => [name, commonest(all.map((each) => each[name]))]),
  );
  const stores = all.flatMap(({ snapshotTo = "off" }) => (snapshotTo === "off" ? [] : snapshotTo));
  // A name or a port that is each node's own must not win a tie.
  const ofMost = (given: string[][]): string[] =>
    [...new Set(given.flat())].filter(
      (value) => 2 * given.filter((values) => values.includes(value)).length > all.length,
    );
  return {
    ...usual,
    snapshotTo: commonest(stores) ?? usual.snapshotTo,
    probeAddr: ofMost(all.map(({ probeAddr }) => (probeAddr ? [probeAddr] : [])))[0],
    san: ofMost(all.map(({ san = [] }) => san)),
  };
});

/** The words after the URL that give `muster run` these settings. */
export function flagsOf(settings: SharedSettings): string[] {
  const { snapshotTo, snapshotEvery, snapshotKeep, keepHistory, deadAfter } = settings;
  const wordsOf = (flags: [string, string | number | undefined][]): string[] =>
    flags.flatMap(([name, value]) => (value === undefined ? [] : [`--${name}`, String(value)]));
  const etcdNames = Object.keys(sharedEtcdFlags) as (keyof typeof sharedEtcdFlags)[];
  const forEtcd = wordsOf(etcdNames.map((name) => [name, settings[name]]));
  return [
    ...wordsOf([
      ["snapshot-to", snapshotTo],
      ["snapshot-every", snapshotEvery && formatPeriod(snapshotEvery)],
      ["snapshot-keep", snapshotKeep],
      ["keep-history", keepHistory && formatPeriod(keepHistory)],
      ["dead-after", deadAfter && formatPeriod(deadAfter)],
      ["probe-addr", settings.probeAddr],
      ["san", settings.san?.join(",") || undefined],
    ]),
    ...(forEtcd.length > 0 ? ["--", ...forEtcd] : []),
  ];
}
