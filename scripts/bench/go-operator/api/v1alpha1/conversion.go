package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "website-operator/api/v1"
)

// A field that the other version lacks travels in an annotation, so that a round trip keeps it.
const (
	keptTheme    = "demo.orkestra.io/theme"
	keptSEO      = "demo.orkestra.io/seo"
	defaultTheme = "default"
)

func (w *Website) ConvertTo(hub conversion.Hub) error {
	to := hub.(*v1.Website)
	to.ObjectMeta, to.Status = w.ObjectMeta, w.Status
	seo := &v1.SEO{Enabled: to.Annotations[keptSEO] == "true"}
	to.Spec = v1.Spec{Image: w.Spec.Image, Replicas: w.Spec.Replicas, SEO: seo}
	delete(to.Annotations, keptSEO)
	if w.Spec.Theme != defaultTheme {
		metav1.SetMetaDataAnnotation(&to.ObjectMeta, keptTheme, w.Spec.Theme)
	}
	return nil
}

func (w *Website) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*v1.Website)
	w.ObjectMeta, w.Status = from.ObjectMeta, from.Status
	theme, isKept := w.Annotations[keptTheme]
	if !isKept {
		theme = defaultTheme
	}
	w.Spec = Spec{Image: from.Spec.Image, Replicas: from.Spec.Replicas, Theme: theme}
	delete(w.Annotations, keptTheme)
	if from.Spec.SEO != nil && from.Spec.SEO.Enabled {
		metav1.SetMetaDataAnnotation(&w.ObjectMeta, keptSEO, "true")
	}
	return nil
}
