package v1

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

func (w *Website) DeepCopyObject() runtime.Object {
	copied := *w
	w.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	copied.Status.Conditions = slices.Clone(w.Status.Conditions)
	if w.Spec.SEO != nil {
		copied.Spec.SEO = new(*w.Spec.SEO)
	}
	return &copied
}

func (l *WebsiteList) DeepCopyObject() runtime.Object {
	copied := WebsiteList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for index := range l.Items {
		copied.Items = append(copied.Items, *l.Items[index].DeepCopyObject().(*Website))
	}
	return &copied
}
