# Fill in both from `muster token new`, and keep this file out of version control.
apiVersion: v1
kind: Secret
metadata:
  name: etcd
stringData:
  MUSTER_URL: ""
  MUSTER_SECRET: ""
