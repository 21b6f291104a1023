import {
  type SharedSettings,
  sharedEtcdFlags,
  sharedNames,
  sharedSettingsSchema,
} from "../../cluster/agents/shared-settings.ts";
import { isLocalOnly } from "../../etcd/urls.ts";
import type { Address } from "../../server/service.ts";
import { formatAddress } from "../flags/address.ts";

/** The defaults of `--dead-after` and `--snapshot-every`. */
export const usualPeriods = { deadAfter: 5 * 60_000, snapshotEvery: 60 * 60_000 };

/** Another host cannot listen at this one's own address. */
function forAnyHost(address: Address): string {
  const text = formatAddress(address).toLowerCase();
  return isLocalOnly(`http://${text}`) ? text : `:${address.port}`;
}

/** What of a node's flags a new one needs too. Nothing if the service would refuse its store's name. */
export function readSharedSettings(
  flags: Omit<SharedSettings, "probeAddr"> & { probeAddr?: Address },
  settings: ReadonlyMap<string, string>,
): SharedSettings | undefined {
  const { snapshotTo, snapshotKeep, keepHistory } = flags;
  const unlessUsual = (name: keyof typeof usualPeriods): number | undefined =>
    flags[name] === usualPeriods[name] ? undefined : flags[name];
  const ofEtcd = Object.entries(sharedEtcdFlags).map(([name, form]) => [
    name,
    form.safeParse(settings.get(name)).data,
  ]);
  return sharedSettingsSchema.safeParse({
    ...{ snapshotTo, snapshotKeep, keepHistory, ...Object.fromEntries(ofEtcd) },
    snapshotEvery: unlessUsual("snapshotEvery"),
    deadAfter: unlessUsual("deadAfter"),
    probeAddr: flags.probeAddr && forAnyHost(flags.probeAddr),
    san: sharedNames.safeParse(flags.san).data,
  }).data;
}
