// Package duck holds one Kubernetes object against one shape.
//
// A duck is a partial type that many kinds share, such as "has
// status.address.url". In Go it is any struct that embeds metav1.TypeMeta and
// metav1.ObjectMeta and declares the fields it reads. It needs no DeepCopy
// method, list type or scheme.
//
// An object that does not fit is replaced by a stand-in, which has the duck's
// type and the object's metadata; [Failure] tells it from a real one.
//
// The package does not use the network. To read a cluster, see informerfactory.
package duck
