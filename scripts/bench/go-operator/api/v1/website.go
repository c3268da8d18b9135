// Package v1 is the Website version that is stored where there are two.
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var GroupVersion = schema.GroupVersion{Group: "demo.orkestra.io", Version: "v1"}

type SEO struct {
	Enabled bool `json:"enabled"`
}

type Spec struct {
	Image    string `json:"image"`
	Replicas int32  `json:"replicas"`
	SEO      *SEO   `json:"seo,omitempty"`
}

type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// Workload is what a Website of any version asks for.
type Workload struct {
	Image      string
	Replicas   int32
	TargetPort int32
	// The value of the SEO variable, or empty for none.
	SEO string
}

type Website struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

type WebsiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Website `json:"items"`
}

func (*Website) Hub() {}

func (w *Website) Standing() *Status { return &w.Status }

func (w *Website) Workload() Workload {
	seo := "false"
	if w.Spec.SEO != nil && w.Spec.SEO.Enabled {
		seo = "true"
	}
	return Workload{Image: w.Spec.Image, Replicas: w.Spec.Replicas, TargetPort: 80, SEO: seo}
}

func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Website{}, &WebsiteList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
