/** A member of a cluster, as etcd itself records it. Ids are hex, as etcd prints them. */
export interface ClusterMember {
  id: string;
  /** Empty until the member has started. */
  name: string;
  peerUrls: string[];
  clientUrls: string[];
  isLearner: boolean;
}
