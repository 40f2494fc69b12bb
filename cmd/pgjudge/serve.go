package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pgjudge/pgjudge/internal/config"
	"github.com/pgjudge/pgjudge/judge"
	"github.com/pgjudge/pgjudge/wire/loop"
)

// upstreamCheckTimeout bounds the look at the server that start-up takes.
const upstreamCheckTimeout = 15 * time.Second

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve --upstream URL",
		Short: "Run the proxy in front of your own PostgreSQL",
		Long: "Runs the proxy. Clients log in with their own database credentials.\n\n" +
			"SIGHUP reloads the config, the knowledge file and the certificates. SIGTERM or Ctrl-C lets open\n" +
			"transactions finish first; a second one does not wait.",
		Example: "  pgjudge serve --upstream postgres://catalog_reader@db.internal/shop",
		Args:    cobra.NoArgs,
	}
	load := bindSettings(cmd, "upstream", "listen", "mode", "llm-url", "llm-model", "judge-model", "knowledge", "audit", "http", "http-token-file", "store")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		if cfg.Upstream == "" {
			return errors.New("serve needs a server; give --upstream postgres://user@host/database, or set PGJUDGE_UPSTREAM")
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		level := new(slog.LevelVar)
		level.Set(cfg.Level())
		log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
		return runServer(ctx, cfg, log, serveHooks{Load: load, Level: level})
	}
	return cmd
}

// serveHooks are how `serve` and `demo` differ. Each may be nil.
type serveHooks struct {
	// Ready is called once clients can connect. consoleURL is empty without --http.
	Ready func(address, consoleURL string)

	// Load reads the settings again. Without it, SIGHUP is left to the caller.
	Load func() (*config.Config, error)

	// Level is the logger's, for a reload to change.
	Level *slog.LevelVar
}

// runServer runs the product until ctx ends and its clients have left.
func runServer(ctx context.Context, cfg *config.Config, log *slog.Logger, hooks serveHooks) error {
	hangUps := make(chan os.Signal, 1)
	if hooks.Load != nil {
		signal.Notify(hangUps, syscall.SIGHUP)
		defer signal.Stop(hangUps)
	}
	loop.MakeRoom()
	p, err := assemble(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer p.close()
	listener, err := listen(ctx, cfg)
	if err != nil {
		return err
	}
	p.exposed = config.Exposed(listener.Addr())
	failed := make(chan error, 1)
	go func() { failed <- p.proxy.Serve(listener) }()
	p.operator.serve(p.judge, p.questions)
	log.Info("listening", "address", listener.Addr(), "mode", cfg.Mode, "model", cfg.LLM.Model)
	if hooks.Ready != nil {
		hooks.Ready(listener.Addr().String(), p.operator.url())
	}
	for {
		select {
		case <-hangUps:
			p.reload(ctx, hooks)
		case err := <-failed:
			return err
		case <-ctx.Done():
			p.drain(context.WithoutCancel(ctx))
			return nil
		}
	}
}

func listen(ctx context.Context, cfg *config.Config) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use; stop what listens there, or choose another address with --listen", cfg.Listen)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if err := cfg.CheckServing(config.Exposed(listener.Addr())); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// checkUpstream makes a mistake in the URL show at start-up, and not at the first client.
func checkUpstream(ctx context.Context, verdicts *judge.Judge) error {
	ctx, stop := context.WithTimeout(ctx, upstreamCheckTimeout)
	defer stop()
	if err := verdicts.Ready(ctx); err != nil {
		return describeUpstreamFailure(err)
	}
	return nil
}
