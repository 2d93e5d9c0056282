package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var eventing = schema.GroupVersion{Group: "eventing.knative.dev", Version: "v1"}

// Broker has only the fields that the controller needs, which keeps its cache as small as it can be.
type Broker struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

type BrokerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Broker `json:"items"`
}

func (b *Broker) DeepCopyObject() runtime.Object {
	return &Broker{b.TypeMeta, *b.ObjectMeta.DeepCopy()}
}

func (l *BrokerList) DeepCopyObject() runtime.Object {
	items := make([]Broker, len(l.Items))
	for i := range items {
		items[i] = *l.Items[i].DeepCopyObject().(*Broker)
	}
	return &BrokerList{l.TypeMeta, *l.ListMeta.DeepCopy(), items}
}
