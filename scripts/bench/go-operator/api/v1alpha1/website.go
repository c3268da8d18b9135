// Package v1alpha1 is the first Website version.
package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "website-operator/api/v1"
)

var GroupVersion = schema.GroupVersion{Group: v1.GroupVersion.Group, Version: "v1alpha1"}

// Spec serves both CRDs: only the plain one has a port, and only the versioned one a theme.
type Spec struct {
	Image    string `json:"image"`
	Replicas int32  `json:"replicas"`
	Port     int32  `json:"port,omitempty"`
	Theme    string `json:"theme,omitempty"`
}

type Website struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec      `json:"spec"`
	Status            v1.Status `json:"status,omitzero"`
}

type WebsiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Website `json:"items"`
}

func (w *Website) Standing() *v1.Status { return &w.Status }

func (w *Website) Workload() v1.Workload {
	return v1.Workload{Image: w.Spec.Image, Replicas: w.Spec.Replicas, TargetPort: cmp.Or(w.Spec.Port, 80)}
}

func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Website{}, &WebsiteList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
