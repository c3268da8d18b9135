// The Website operator, written on controller-runtime, that the benchmark runs beside Orkestra.
package main

import (
	"flag"
	"net"
	"os"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	v1 "website-operator/api/v1"
	"website-operator/api/v1alpha1"
)

var (
	workers       = flag.Int("workers", 3, "how many Websites are reconciled at once")
	probeAddress  = flag.String("listen", "127.0.0.1:8081", "where to serve /readyz")
	webhookListen = flag.String("webhook-listen", "", "serve /convert there, and reconcile v1 instead of v1alpha1")
	certificates  = flag.String("certificates", "", "the folder with the webhook's tls.crt and tls.key")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(); err != nil {
		ctrl.Log.Error(err, "Cannot run")
		os.Exit(1)
	}
}

func run() error {
	options, err := managerOptions()
	if err != nil {
		return err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	// No client throttle.
	config.QPS = -1
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	newSite, isReady := func() site { return &v1alpha1.Website{} }, healthz.Ping
	if *webhookListen != "" {
		newSite, isReady = func() site { return &v1.Website{} }, manager.GetWebhookServer().StartedChecker()
		if err := ctrl.NewWebhookManagedBy(manager, &v1.Website{}).Complete(); err != nil {
			return err
		}
	}
	if err := manager.AddReadyzCheck("serving", isReady); err != nil {
		return err
	}
	if err := addReconciler(manager, newSite, *workers); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func managerOptions() (ctrl.Options, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, v1.AddToScheme, v1alpha1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return ctrl.Options{}, err
	}
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{managedByLabel: operatorName})}
	options := ctrl.Options{
		Scheme:                 scheme,
		HealthProbeBindAddress: *probeAddress,
		Metrics:                metrics.Options{BindAddress: "127.0.0.1:0"},
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject:         map[client.Object]cache.ByObject{&appsv1.Deployment{}: ours, &corev1.Service{}: ours},
		},
	}
	if *webhookListen == "" {
		return options, nil
	}
	host, portText, err := net.SplitHostPort(*webhookListen)
	if err != nil {
		return options, err
	}
	port, err := strconv.Atoi(portText)
	options.WebhookServer = webhook.NewServer(webhook.Options{Host: host, Port: port, CertDir: *certificates})
	return options, err
}
