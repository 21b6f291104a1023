# One cluster: its members and its standbys, in any order.
etcd:
  hosts:
    etcd-1.example.com:
    etcd-2.example.com:
    etcd-3.example.com:
    etcd-4.example.com:
  vars:
    # The service, without a token.
    muster_service: https://discovery.example.com
