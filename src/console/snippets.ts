import type { Setup } from "../api/token-view.ts";
import { fill, h } from "./dom.ts";
import { copyable, prose } from "./widgets.ts";

interface Snippet {
  title: string;
  note: string;
  text: string;
}

function indent(text: string, spaces: number): string {
  return text.replace(/^/gm, " ".repeat(spaces));
}

/** Built from what the service has already quoted. */
function snippetsOf({ v2, v3 }: Setup): Snippet[] {
  // systemd reads % as a specifier.
  const dropIn = (env: string): string =>
    `[Service]\n${env.replaceAll("%", "%%").replace(/^/gm, "Environment=")}`;
  const ownSettings = "Each node also needs its own name and URLs.";
  const versions = v3 ? " For etcd 3.7, use the variables of v3 instead." : "";
  return [
    { title: "etcd v2", note: `For etcd up to 3.6. ${ownSettings}`, text: v2.flags },
    ...(v3
      ? [
          {
            title: "etcd v3",
            note: `For etcd 3.6 and later, as flags or as variables. ${ownSettings}`,
            text: `${v3.flags}\n\n${v3.env}`,
          },
        ]
      : []),
    {
      title: "cloud-init",
      note: `For an image with etcd up to 3.6, in which it has not started yet. ${ownSettings}${versions}`,
      text: `#cloud-config
write_files:
  - path: /etc/systemd/system/etcd.service.d/20-discovery.conf
    content: |
${indent(dropIn(v2.env), 6)}
runcmd:
  - systemctl daemon-reload
  - systemctl enable --now --no-block etcd`,
    },
    {
      title: "Butane",
      note: `For Flatcar. ${ownSettings}${versions}`,
      text: `variant: flatcar
version: 1.0.0
systemd:
  units:
    - name: etcd-member.service
      enabled: true
      dropins:
        - name: 20-discovery.conf
          contents: |
${indent(dropIn(v2.env), 12)}`,
    },
    {
      title: "muster run",
      note: "One line for every node, for the cluster's whole life: it also joins, grows and heals. Set `IP` to the node's address.",
      text: `muster run ${v2.flags.replace("--discovery=", "")} \\
  --name "$(hostname)" --data-dir /var/lib/etcd \\
  --peer-url "http://$IP:2380" --client-url "http://$IP:2379"`,
    },
  ];
}

/** A choice of snippets. Radio buttons give it the keyboard behaviour of tabs. */
export function snippetPicker(setup: Setup): HTMLElement {
  const snippets = snippetsOf(setup);
  const panel = h("div", { class: "stack" });
  const show = ({ title, note, text }: Snippet): void => {
    fill(
      panel,
      h("p", { class: "muted" }, prose(note)),
      text.split("\n\n").map((part) => copyable(part, `the ${title} snippet`)),
    );
  };
  const choices = snippets.map((snippet, index) =>
    h(
      "label",
      {},
      h("input", {
        type: "radio",
        name: "snippet",
        checked: index === 0,
        change: () => show(snippet),
      }),
      snippet.title,
    ),
  );
  if (snippets[0]) show(snippets[0]);
  return h(
    "div",
    { class: "stack" },
    h("div", { class: "choices", role: "radiogroup", "aria-label": "Format" }, choices),
    panel,
  );
}
