package main

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	managedByLabel   = "app.kubernetes.io/managed-by"
	instanceLabel    = "app.kubernetes.io/instance"
	deploymentSuffix = "-deployment"
	serviceSuffix    = "-svc"
	servicePort      = 80
)

type outcome struct {
	// What was written, in words.
	applied []string
	isReady bool
}

// ensureDeployment applies the Deployment, unless the cache shows it as it should be.
func (r *reconciler) ensureDeployment(ctx context.Context, website site) (outcome, error) {
	live := &appsv1.Deployment{ObjectMeta: childMeta(website, deploymentSuffix)}
	if err := r.Get(ctx, client.ObjectKeyFromObject(live), live); client.IgnoreNotFound(err) != nil {
		return outcome{}, err
	}
	wanted := website.Workload()
	isCurrent := metav1.IsControlledBy(live, website) && *live.Spec.Replicas == wanted.Replicas &&
		slices.ContainsFunc(live.Spec.Template.Spec.Containers, func(container corev1.Container) bool {
			hasVariable := wanted.SEO == "" || slices.Contains(container.Env, corev1.EnvVar{Name: "SEO", Value: wanted.SEO})
			return container.Name == "main" && container.Image == wanted.Image && hasVariable
		})
	if isCurrent {
		return outcome{isReady: isRolledOut(live)}, nil
	}

	container := coreapply.Container().WithName("main").WithImage(wanted.Image)
	if wanted.SEO != "" {
		container.WithEnv(coreapply.EnvVar().WithName("SEO").WithValue(wanted.SEO))
	}
	pod := coreapply.PodTemplateSpec().WithLabels(labelsOf(website)).WithSpec(coreapply.PodSpec().WithContainers(container))
	deployment := appsapply.Deployment(live.Name, live.Namespace).
		WithLabels(labelsOf(website)).
		WithOwnerReferences(r.referenceTo(website)).
		WithSpec(appsapply.DeploymentSpec().
			WithReplicas(wanted.Replicas).
			WithSelector(metaapply.LabelSelector().WithMatchLabels(labelsOf(website))).
			WithTemplate(pod))
	return outcome{applied: []string{"Deployment " + live.Name}}, r.Apply(ctx, deployment, client.ForceOwnership)
}

func (r *reconciler) ensureService(ctx context.Context, website site) (outcome, error) {
	live := &corev1.Service{ObjectMeta: childMeta(website, serviceSuffix)}
	if err := r.Get(ctx, client.ObjectKeyFromObject(live), live); client.IgnoreNotFound(err) != nil {
		return outcome{}, err
	}
	target := intstr.FromInt32(website.Workload().TargetPort)
	isCurrent := metav1.IsControlledBy(live, website) && live.Spec.Selector[instanceLabel] == website.GetName() &&
		slices.ContainsFunc(live.Spec.Ports, func(port corev1.ServicePort) bool {
			return port.Port == servicePort && port.TargetPort == target
		})
	if isCurrent {
		return outcome{isReady: true}, nil
	}

	service := coreapply.Service(live.Name, live.Namespace).
		WithLabels(labelsOf(website)).
		WithOwnerReferences(r.referenceTo(website)).
		WithSpec(coreapply.ServiceSpec().
			WithSelector(labelsOf(website)).
			WithPorts(coreapply.ServicePort().WithName("main").WithPort(servicePort).WithTargetPort(target)))
	return outcome{applied: []string{"Service " + live.Name}, isReady: true}, r.Apply(ctx, service, client.ForceOwnership)
}

func isRolledOut(deployment *appsv1.Deployment) bool {
	status, wanted := deployment.Status, *deployment.Spec.Replicas
	return status.ObservedGeneration >= deployment.Generation &&
		status.Replicas == wanted && status.UpdatedReplicas == wanted && status.AvailableReplicas == wanted
}

func childMeta(website site, suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: website.GetName() + suffix, Namespace: website.GetNamespace()}
}

func labelsOf(website site) map[string]string {
	return map[string]string{managedByLabel: operatorName, instanceLabel: website.GetName()}
}

func (r *reconciler) referenceTo(website site) *metaapply.OwnerReferenceApplyConfiguration {
	return metaapply.OwnerReference().
		WithAPIVersion(r.kind.GroupVersion().String()).
		WithKind(r.kind.Kind).
		WithName(website.GetName()).
		WithUID(website.GetUID()).
		WithController(true).
		WithBlockOwnerDeletion(true)
}
