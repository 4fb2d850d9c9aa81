package auth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/middleware"

	"synapsekernel/internal/debuglog"
	"synapsekernel/internal/rest"
)

// LoadAWSConfig loads AWS's default configuration. An empty region or profile selects the default one.
func LoadAWSConfig(ctx context.Context, region, profile string) (aws.Config, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithSharedConfigProfile(profile),
		config.WithAPIOptions([]func(*middleware.Stack) error{debuglog.AddAWSMiddleware}))
	if err != nil {
		return settings, fmt.Errorf("reading the AWS settings: %w", err)
	}
	return settings, nil
}

// LoadAuthenticatedAWSConfig loads the configuration and checks its credentials, whose absence an SDK client
// reports obscurely.
func LoadAuthenticatedAWSConfig(ctx context.Context, region, profile string) (aws.Config, error) {
	settings, err := LoadAWSConfig(ctx, region, profile)
	if err == nil {
		_, err = retrieveAWSCredentials(ctx, settings, true)
	}
	return settings, err
}

func retrieveAWSCredentials(ctx context.Context, settings aws.Config, isFirstUse bool) (aws.Credentials, error) {
	keys, err := settings.Credentials.Retrieve(ctx)
	debuglog.AddSecrets(keys.SecretAccessKey, keys.SessionToken)
	if isFirstUse || err != nil {
		slog.DebugContext(ctx, "AWS authentication", "source", keys.Source, "region", settings.Region, "error", err)
	}
	switch {
	case err == nil:
		return keys, nil
	case !isFirstUse && errors.As(err, new(net.Error)):
		return keys, rest.MarkTransient(fmt.Errorf("the AWS credentials could not be renewed: %w", err))
	}
	return keys, fmt.Errorf("no AWS credentials. Run `aws sso login` or `aws configure`, "+
		"or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.\n%w", err)
}

// NewSigV4 returns an Authorizer that signs requests for an AWS service.
func NewSigV4(settings aws.Config, service string) rest.Authorizer {
	return &sigV4{settings: settings, service: service, signer: v4.NewSigner()}
}

type sigV4 struct {
	settings  aws.Config
	service   string
	signer    *v4.Signer
	hasSigned atomic.Bool
}

func (s *sigV4) Authorize(request *http.Request, body []byte) error {
	ctx := request.Context()
	keys, err := retrieveAWSCredentials(ctx, s.settings, !s.hasSigned.Load())
	if err != nil {
		return err
	}
	s.hasSigned.Store(true)
	hash := sha256.Sum256(body)
	return s.signer.SignHTTP(ctx, keys, request, hex.EncodeToString(hash[:]), s.service, s.settings.Region, time.Now())
}

func (s *sigV4) Invalidate() {
	if cache, ok := s.settings.Credentials.(*aws.CredentialsCache); ok {
		cache.Invalidate()
	}
}
