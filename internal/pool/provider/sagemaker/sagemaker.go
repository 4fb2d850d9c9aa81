// Package sagemaker provides Amazon SageMaker Processing, which runs only jobs.
package sagemaker

import (
	"cmp"
	"context"
	"fmt"

	"synapsekernel/internal/cloud/auth"
	"synapsekernel/internal/job"
	"synapsekernel/internal/job/sagemakerrunner"
	"synapsekernel/internal/job/staging"
	"synapsekernel/internal/job/supervisor"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/session"
)

var Type = pool.Type{Name: "sagemaker", Open: provider.NewOpener(open)}

// configKeys are checked against SageMaker's limits when a job is planned.
type configKeys struct {
	Staging           string                           `toml:"staging"`
	EventLogs         string                           `toml:"event_logs"`
	Region            string                           `toml:"region"`
	Profile           string                           `toml:"profile"`
	Role              string                           `toml:"role"`
	Image             string                           `toml:"image"`
	RuntimeVersion    string                           `toml:"runtime_version"`
	InstanceType      string                           `toml:"instance_type"`
	InstanceCount     int                              `toml:"instance_count"`
	VolumeSizeGB      int                              `toml:"volume_size_gb"`
	MaxRuntimeSeconds int                              `toml:"max_runtime_seconds"`
	Configuration     []sagemakerrunner.Classification `toml:"configuration"`
}

type sageMakerProvider struct {
	configKeys
	pool *pool.Pool
}

func open(target *pool.Pool, keys configKeys) (provider.Provider, error) {
	target.Capabilities = pool.Capabilities{Persistent: true}
	target.Region, target.Profile = keys.Region, keys.Profile
	target.Location = "SageMaker Processing in " + cmp.Or(keys.Region, "the default region")
	return sageMakerProvider{keys, target}, nil
}

func (p sageMakerProvider) newNoSessionsError() error {
	return fmt.Errorf("the pool %s is SageMaker Processing, which runs jobs and has no sessions. "+
		"For a session on AWS, use a pool of type emr-serverless", p.pool.Name)
}

func (p sageMakerProvider) CompleteSettings(context.Context, pool.Settings, *pool.Settings) error {
	return p.newNoSessionsError()
}

func (p sageMakerProvider) NewTransport(context.Context, pool.Resolved, string) (session.Transport, error) {
	return nil, p.newNoSessionsError()
}

func (p sageMakerProvider) OpenTransport(context.Context, sessionstore.Record) (session.Transport, error) {
	return nil, p.newNoSessionsError()
}

func (p sageMakerProvider) NewJobBackend() (job.Backend, error) {
	return supervisor.New(p.pool, sagemakerrunner.New(p.pool, sagemakerrunner.Options{
		Storage:    staging.Storage{URI: p.Staging, EventLogs: p.EventLogs, Access: provider.NewStorageAccess(p.pool)},
		ConfigPath: p.pool.Config.Path, Role: p.Role, Image: p.Image, RuntimeVersion: p.RuntimeVersion,
		InstanceType: p.InstanceType, InstanceCount: p.InstanceCount, VolumeSizeGB: p.VolumeSizeGB,
		MaxRuntimeSeconds: p.MaxRuntimeSeconds, Configuration: p.Configuration,
	})), nil
}

func (p sageMakerProvider) CheckConnection(ctx context.Context) (string, error) {
	_, err := auth.LoadAuthenticatedAWSConfig(ctx, p.Region, p.Profile)
	return "AWS credentials were found; SageMaker was not called", err
}
