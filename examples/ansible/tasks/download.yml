- name: Make a folder for the downloads
  ansible.builtin.file:
    path: "{{ downloads }}"
    state: directory
    mode: "0700"

- name: Fetch install.sh
  ansible.builtin.get_url:
    url: "{{ muster_service | regex_replace('/+$', '') }}/install.sh"
    dest: "{{ downloads }}/install.sh"
    force: true
    mode: "0600"
    # The service may make its executable first.
    timeout: 120

# With a token's URL the script would write the unit anew, without the node's flags.
- name: Download the programs
  ansible.builtin.command:
    argv: >-
      {{ ['env', '-u', 'MUSTER_URL', 'sh', downloads ~ '/install.sh', '--prefix', downloads]
         + (['--etcd-version', wanted_etcd] if wanted_etcd else [])
         + (['--etcd-mirror', etcd_mirror] if wanted_etcd and etcd_mirror is defined else []) }}
  register: download
  changed_when: "'Installed ' in download.stdout"

- name: Copy the script that keeps the token out of Ansible's output
  ansible.builtin.copy:
    src: muster-redacted
    dest: "{{ muster }}"
    mode: "0700"
