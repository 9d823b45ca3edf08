// The OpenTelemetry collector's own OTLP receiver, without the rest of the collector.
// It prints each request that it accepts as one line of OTLP's JSON.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configtls"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
	metric "go.opentelemetry.io/otel/metric/noop"
	trace "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
)

type host struct{}

func (host) GetExtensions() map[component.ID]component.Component { return nil }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func printProfiles(_ context.Context, profiles pprofile.Profiles) error {
	line, err := (&pprofile.JSONMarshaler{}).MarshalProfiles(profiles)
	if err == nil {
		_, err = os.Stdout.Write(append(line, '\n'))
	}
	return err
}

func main() {
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig().(*otlpreceiver.Config)
	server := &config.Protocols.HTTP.GetOrInsertDefault().ServerConfig
	tls := configtls.NewDefaultServerConfig()

	port := flag.Int("port", 0, "on loopback")
	flag.StringVar(&tls.CertFile, "certificate", "", "serve TLS with this")
	flag.StringVar(&tls.KeyFile, "key", "", "of the certificate")
	flag.StringVar(&tls.ClientCAFile, "client-authority", "", "demand a certificate signed by this")
	flag.Parse()
	server.NetAddr.Endpoint = fmt.Sprint("127.0.0.1:", *port)
	if tls.CertFile != "" {
		server.TLS = configoptional.Some(tls)
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	consumer, err := xconsumer.NewProfiles(printProfiles)
	check(err)
	running, err := factory.CreateProfiles(ctx, receiver.Settings{
		ID: component.NewID(factory.Type()),
		TelemetrySettings: component.TelemetrySettings{
			Logger:         zap.NewNop(),
			TracerProvider: trace.NewTracerProvider(),
			MeterProvider:  metric.NewMeterProvider(),
			Resource:       pcommon.NewResource(),
		},
	}, config, consumer)
	check(err)
	check(running.Start(ctx, host{}))
	fmt.Fprintln(os.Stderr, "listening")
	<-ctx.Done()
	check(running.Shutdown(context.Background()))
}
