import { type Peer, parsePeers } from "../../etcd/peer.ts";
import { findUrlFault } from "../../etcd/urls.ts";
import { commaList } from "../../text/list.ts";
import { isSettled } from "../deferred.ts";
import { fault } from "../faults.ts";
import type { Launch, Value } from "../launch/launch.ts";
import type { ConfigFault } from "../node-config.ts";

/** A node's settings in force, as the checks that compare them see it. */
export interface CheckedNode {
  launch: Launch;
  values: ReadonlyMap<string, Value>;
  isOpenEnded: boolean;
  isFromFile: boolean;
  hasCommand: boolean;
}

/** Whether a URL can be compared with another. What is wrong with any other is reported elsewhere. */
function isPlainUrl(url: string): boolean {
  return /^https?:\/\/[\w.:[\]-]+:\d+$/.test(url) && !findUrlFault(url);
}

/** A setting's text, if it is set and etcd will get exactly that. */
export function settledText({ values }: CheckedNode, name: string): string | undefined {
  const text = values.get(name)?.text;
  return text !== undefined && isSettled(text) ? text : undefined;
}

/** A setting's URLs, if they are all settled and well formed. */
export function settledUrls(node: CheckedNode, name: string): string[] | undefined {
  const urls = commaList(settledText(node, name) ?? "");
  return urls.length > 0 && urls.every(isPlainUrl) ? urls : undefined;
}

/** The members of an `initial-cluster`, or none unless all are well formed. */
export function plainMembers(text: string | undefined): Peer[] {
  const members = parsePeers(text ?? "");
  return members.every(({ peerUrls }) => peerUrls.every(isPlainUrl)) ? members : [];
}

/** Whether all that can set a setting was read. */
export function isFullyRead({ isOpenEnded, isFromFile, hasCommand }: CheckedNode): boolean {
  return !isOpenEnded && (isFromFile || hasCommand);
}

/** A fault in a setting, reported where that is written. */
export function faultAt(
  { values, launch }: CheckedNode,
  name: string,
  severity: ConfigFault["severity"],
  code: ConfigFault["code"],
  problem: string,
): ConfigFault[] {
  return [fault(severity, code, values.get(name)?.source ?? launch.source, problem)];
}

/** An error that rests on a setting being absent. It is only a warning while the command has not been read. */
export function missingSettingFault(
  node: CheckedNode,
  name: string,
  code: ConfigFault["code"],
  problem: string,
): ConfigFault[] {
  if (node.isOpenEnded) return [];
  return isFullyRead(node)
    ? faultAt(node, name, "error", code, problem)
    : faultAt(node, name, "warning", code, `${problem}. If the unit does so, add it with --config`);
}
