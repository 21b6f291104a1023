import type { Subject } from "../evidence.ts";
import type { Step } from "../report.ts";
import { sh, variable } from "../shell.ts";
import { dataDirOf, separateWalOf, service, step, unitOf } from "./case.ts";
import { archive, moveAside } from "./commands.ts";

/** A unit that requires etcd starts it again, so those go first. */
export function stopSteps(subject: Subject): Step[] {
  return [
    step(
      `Stop the services that depend on etcd, such as kube-apiserver, flanneld, fleet and locksmithd, or they will start it again. This lists them.${subject.config?.unit ? "" : " If etcd's unit has another name, such as etcd2 or etcd-member, set UNIT first."}`,
      service(subject, "stop") && sh`systemctl list-dependencies --reverse ${unitOf(subject)}`,
    ),
    step("Stop etcd.", service(subject, "stop")),
  ];
}

/** The db alone lags the WAL, so the whole dir is the backup. */
export function backupStep(subject: Subject): Step {
  const { dir } = subject;
  const paths = [
    dir?.exists === false ? [] : dataDirOf(subject),
    separateWalOf(subject) ?? (dir ? [] : { code: `\${WAL_DIR:+"$WAL_DIR"}` }),
  ];
  return step(
    "Back up the whole data dir and any WAL dir, and copy the archive off the machine.",
    archive(
      sh`"$HOME/etcd-${dir?.wal?.memberId ?? sh`$(uname -n)`}-$(date +%Y%m%dT%H%M%S).tar.gz"`,
      paths,
    ),
  );
}

/** Where only check.sh has looked, the machine has no Node, so plain commands do what `muster wipe` does. */
export function wipeStep(subject: Subject): Step {
  const text = "Move the data aside. Nothing is deleted.";
  if (subject.kind !== null && !subject.dir) {
    return step(text, moveAside(variable("DATA_DIR"), sh`"$WAL_DIR"`));
  }
  const wal = separateWalOf(subject);
  return step(
    subject.dir
      ? text
      : `${text} Set DATA_DIR to etcd's --data-dir, and WAL_DIR if it has a --wal-dir.`,
    sh`muster wipe ${["--data-dir", dataDirOf(subject), subject.dir ? (wal ? ["--wal-dir", wal] : []) : { code: `\${WAL_DIR:+--wal-dir "$WAL_DIR"}` }, "--yes"]}`,
  );
}
