// Package synapse fakes an Azure Synapse Spark pool (data plane 2020-12-01), and the Azure ML workspace to which it is
// attached.
package synapse

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"uuid"

	"synapsekernel/internal/testing/fake/environment"
	"synapsekernel/internal/testing/fake/faults"
	"synapsekernel/internal/testing/fake/scheduler"
	"synapsekernel/internal/testing/fake/web"
	"synapsekernel/internal/testing/fake/workspace"
)

const (
	livyPath = "/livyApi/versions/2019-11-01-preview/sparkPools/" + workspace.Pool

	maxRequestBytes  = 100_000
	maxPageSize      = 20
	createsPerSecond = 2
	poolCores        = 80
	idleTimeout      = 11 * time.Minute
)

type pool struct {
	jobs        *scheduler.Scheduler
	createQuota *web.Quota
}

// Serve adds the pool and the workspace to env. Tests select the pool by its compute alias.
func Serve(env *environment.Environment) error {
	mlWorkspace, err := workspace.Serve(env)
	if err != nil {
		return err
	}
	livy, err := env.StartLivy(idleTimeout)
	if err != nil {
		return err
	}
	sparkPool := &pool{createQuota: &web.Quota{Count: createsPerSecond, Window: time.Second}}
	sparkPool.jobs = scheduler.New(livy, scheduler.Dialect{
		ID:            func(index int) any { return index },
		CreatedStatus: http.StatusOK,
		ResetMethod:   http.MethodPut,
		ResetStatus:   http.StatusOK,
		Admit:         sparkPool.validateCreate,
		Describe:      describeJob,
		List:          sparkPool.listJobs,
		WriteError:    writeError,
	})
	mux := http.NewServeMux()
	mux.Handle(livyPath+"/", http.StripPrefix(livyPath, sparkPool.jobs))
	mux.HandleFunc("GET /sparkhistory/api/v1/sparkpools/"+workspace.Pool+
		"/livyid/{id}/applications/{app}/driverlog/{stream}/", sparkPool.getDriverLog)
	mux.HandleFunc("GET /bigDataPools/"+workspace.Pool, func(w http.ResponseWriter, _ *http.Request) {
		web.WriteJSON(w, http.StatusOK, mlWorkspace.DescribePool())
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, http.StatusNotFound, "No Spark pool or API version matches "+r.URL.Path)
	})

	domain := env.Authority.Cloud.Synapse
	host := workspace.SynapseWorkspace + "." + domain
	quota := &web.Quota{Count: 200, Window: time.Second}
	env.Serve(host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := env.Authority.Verify(r, domain); err != nil {
			web.WriteJSON(w, http.StatusUnauthorized,
				web.Object{"code": "InvalidToken", "message": "Token authentication failed: " + err.Error()})
		} else if len(web.ReadBody(r)) > maxRequestBytes {
			writeError(w, http.StatusRequestEntityTooLarge, "The request's payload is larger than 100 kB.")
		} else if env.Settings.Get().RateLimits && quota.Admit() > 0 {
			w.Header().Set("Retry-After", "1")
			writeFault(w, r, faults.Throttled)
		} else {
			mux.ServeHTTP(w, r)
		}
	}), writeFault)

	err = env.AddPool("synapse",
		web.Object{"type": "synapse", "url": "https://" + host + livyPath, "staging": env.AzureStagingURI()})
	env.Handshake.StartArgs = fmt.Sprint("-c ", workspace.Alias, " ", env.Handshake.Details["workspace_args"])
	return err
}

func writeError(w http.ResponseWriter, status int, message string) {
	web.WriteJSON(w, status, web.Object{"TraceId": uuid.New().String(), "Message": message})
}

func writeFault(w http.ResponseWriter, _ *http.Request, fault faults.Fault) bool {
	switch fault {
	case faults.Unauthorized:
		web.WriteJSON(w, http.StatusUnauthorized,
			web.Object{"code": "InvalidTokenIssuer", "message": "The token is from another tenant."})
	case faults.Forbidden:
		workspace.WriteError(w, http.StatusForbidden, "Unauthorized",
			"The principal does not have the required Synapse RBAC permission. "+
				"Action: Microsoft.Synapse/workspaces/bigDataPools/useCompute/action.")
	case faults.Throttled:
		writeError(w, http.StatusTooManyRequests, "The workspace has sent too many requests. Retry after 1 second.")
	case faults.OverQuota:
		writeError(w, http.StatusBadRequest, "Your Spark job requested 12 vcores. "+
			"However, the workspace only has 0 vcores available out of quota of 12 vcores.")
	default:
		return false
	}
	return true
}

func (p *pool) validateCreate(w http.ResponseWriter, collection string, request *scheduler.Request) bool {
	switch cores := int(request.DriverCores) + int(request.ExecutorCores)*int(request.NumExecutors); {
	case request.Name == "":
		writeError(w, http.StatusBadRequest, "The name field is required.")
	case collection == scheduler.Batches && request.File == "":
		writeError(w, http.StatusBadRequest, "The file field is required.")
	case cores > poolCores:
		writeError(w, http.StatusBadRequest,
			fmt.Sprintf("Your Spark job requested %d vcores. However, the pool has a %d core limit.", cores, poolCores))
	case collection == scheduler.Sessions && p.createQuota.Admit() > 0:
		w.Header().Set("Retry-After", "1")
		writeFault(w, nil, faults.Throttled)
	default:
		return true
	}
	return false
}

func describeJob(r *http.Request, job scheduler.Job) web.Object {
	if !strings.EqualFold(r.URL.Query().Get("detailed"), "true") {
		return job.Summary()
	}
	view := job.Details()
	view["workspaceName"], view["sparkPoolName"] = workspace.SynapseWorkspace, workspace.Pool
	view["artifactId"] = "Livy"
	return view
}

func (p *pool) listJobs(w http.ResponseWriter, r *http.Request, jobs []scheduler.Job) {
	from, size, views := web.QueryInt(r, "from", 0), web.QueryInt(r, "size", maxPageSize), []web.Object{}
	if size > maxPageSize {
		writeError(w, http.StatusBadRequest, fmt.Sprintf("The size must be at most %d.", maxPageSize))
		return
	}
	for _, job := range web.Page(jobs, from, size) {
		views = append(views, describeJob(r, p.jobs.Refresh(job)))
	}
	web.WriteJSON(w, http.StatusOK, web.Object{"from": from, "total": len(jobs), "sessions": views})
}

// getDriverLog serves the history server's route, which the spec omits but Microsoft's tools use.
func (p *pool) getDriverLog(w http.ResponseWriter, r *http.Request) {
	job, found := p.jobs.Find(r.PathValue("id"))
	stream := r.PathValue("stream")
	if !found || !slices.Contains([]string{"stdout", "stderr"}, stream) || job.AppID() != r.PathValue("app") {
		writeError(w, http.StatusNotFound, "The application has no such log.")
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	fmt.Fprint(w, p.jobs.Refresh(job).ReadLog(stream))
}
