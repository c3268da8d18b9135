package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v1 "website-operator/api/v1"
)

const (
	operatorName = "website-operator"
	finalizer    = "demo.orkestra.io/cleanup"
)

// site is a Website of either version.
type site interface {
	client.Object
	Workload() v1.Workload
	Standing() *v1.Status
}

type reconciler struct {
	client.Client
	recorder events.EventRecorder
	newSite  func() site
	kind     schema.GroupVersionKind
}

func addReconciler(manager ctrl.Manager, newSite func() site, workers int) error {
	kind, err := manager.GetClient().GroupVersionKindFor(newSite())
	if err != nil {
		return err
	}
	owning := client.WithFieldOwner(manager.GetClient(), operatorName)
	return ctrl.NewControllerManagedBy(manager).
		// Our own writes to a Website need no further pass. Deleting one raises its generation.
		For(newSite(), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(&reconciler{owning, manager.GetEventRecorder(operatorName), newSite, kind})
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	website := r.newSite()
	if err := r.Get(ctx, request.NamespacedName, website); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !website.GetDeletionTimestamp().IsZero() {
		return ctrl.Result{}, client.IgnoreNotFound(r.finalize(ctx, website))
	}
	if err := r.changeFinalizers(ctx, website, controllerutil.AddFinalizer); err != nil {
		return ctrl.Result{}, err
	}

	var deployment, service outcome
	var writes errgroup.Group
	writes.Go(func() (err error) { deployment, err = r.ensureDeployment(ctx, website); return })
	writes.Go(func() (err error) { service, err = r.ensureService(ctx, website); return })
	if err := writes.Wait(); err != nil {
		r.recorder.Eventf(website, nil, corev1.EventTypeWarning, "WriteFailed", "Reconcile", "%v", err)
		return ctrl.Result{}, err
	}
	if applied := slices.Concat(deployment.applied, service.applied); len(applied) > 0 {
		note := "Applied " + strings.Join(applied, " and ")
		ctrl.LoggerFrom(ctx).Info(note)
		r.recorder.Eventf(website, nil, corev1.EventTypeNormal, "Applied", "Reconcile", "%s", note)
	}
	return ctrl.Result{}, r.report(ctx, website, deployment.isReady && service.isReady)
}

func (r *reconciler) finalize(ctx context.Context, website site) error {
	if !controllerutil.ContainsFinalizer(website, finalizer) {
		return nil
	}
	deployment := &appsv1.Deployment{ObjectMeta: childMeta(website, deploymentSuffix)}
	service := &corev1.Service{ObjectMeta: childMeta(website, serviceSuffix)}
	for _, child := range []client.Object{deployment, service} {
		if err := r.Delete(ctx, child); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return r.changeFinalizers(ctx, website, controllerutil.RemoveFinalizer)
}

func (r *reconciler) changeFinalizers(ctx context.Context, website site, change func(client.Object, string) bool) error {
	before := website.DeepCopyObject().(site)
	if !change(website, finalizer) {
		return nil
	}
	return r.Patch(ctx, website, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// report writes the status, if it has changed.
func (r *reconciler) report(ctx context.Context, website site, isReady bool) error {
	before := website.DeepCopyObject().(site)
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Reconciled"}
	if !isReady {
		ready.Status, ready.Reason = metav1.ConditionFalse, "ChildNotReady"
		ready.Message = fmt.Sprintf("Deployment %s%s is waiting for its pods", website.GetName(), deploymentSuffix)
	}
	status := website.Standing()
	status.ObservedGeneration, ready.ObservedGeneration = website.GetGeneration(), website.GetGeneration()
	if !meta.SetStatusCondition(&status.Conditions, ready) {
		return nil
	}
	return r.Status().Patch(ctx, website, client.MergeFrom(before))
}
