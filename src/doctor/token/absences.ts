import { type Finding, finding } from "../../api/diagnosis.ts";
import type { MemberView, TokenView } from "../../api/token-view.ts";
import { removalCommand } from "../../discovery/entries/removal-command.ts";
import { spokenList } from "../../text/list.ts";
import type { TokenRecord } from "./token-record.ts";

function describe(members: readonly MemberView[], missing: number): string {
  const list = spokenList(members.map(({ name, peerUrls }) => `${name} (${peerUrls.join(",")})`));
  return missing < members.length
    ? `${missing} of ${list}, which share the address ${members[0]?.source},`
    : list;
}

function explainStopped(members: MemberView[], missing: number, view: TokenView): Finding[] {
  const stopped = (who: string): string =>
    `${who} registered and then stopped waiting. The token counts it all the same, and the cluster would start without it`;
  if (missing < members.length) {
    const message = `${stopped(describe(members, missing))}. See on which etcd is not running, and start it again`;
    return [finding("warning", "node-stopped-waiting", message)];
  }
  return members.map((member) => {
    const entryKey = member.key ?? "";
    const message = `${stopped(describe([member], 1))}. Start it again. If it is not coming back, make sure that it is stopped, and remove its entry: \`${removalCommand(view.url, entryKey).code}\``;
    return { ...finding("warning", "node-stopped-waiting", message), entryKey };
  });
}

function explainMissingFounders(members: MemberView[], missing: number, view: TokenView): Finding {
  const hasAgent = view.agents.some(({ name }) => members.some((member) => member.name === name));
  const restart = hasAgent
    ? "Start its agent again, with the same name and peer URL"
    : view.inGrace
      ? "Start etcd on it now, with the same name and peer URL: it is let in only for a few minutes"
      : "It can no longer join through discovery. If the others have a leader, replace it with `muster plan replace`; if not, rotate the token and start over";
  const message = `${describe(members, missing)} had stopped waiting when the token filled, and nothing has been heard of it since, so the cluster is short of a member or has not started at all. ${restart}. If it runs after all, or has been replaced, record that with \`muster token adopt\``;
  return finding("warning", "founder-missing", message);
}

/** The nodes that hold a place on the token, and are not there. */
export function explainAbsences({ view, absences = [] }: TokenRecord): Finding[] {
  return absences.flatMap(({ keys, missing }) => {
    const members = view.members.filter(({ key }) => keys.includes(key ?? ""));
    return view.completedAt
      ? explainMissingFounders(members, missing, view)
      : explainStopped(members, missing, view);
  });
}
