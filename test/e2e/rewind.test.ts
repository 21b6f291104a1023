import { testWith } from "../support/programs.ts";
import { undoFromHistory, undoFromSnapshots } from "../support/rewind-stories.ts";

testWith("etcd-3.7")("a mass delete is found in etcd's history, and undone", () =>
  undoFromHistory("3.7"),
);

testWith("etcd-3.4")("a compacted revision comes from a snapshot that holds it", () =>
  undoFromSnapshots("3.4"),
);
