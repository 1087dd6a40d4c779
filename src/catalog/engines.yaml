# The data of the "Which engine?" guide. An engine is recommended when the answers match all of its `needs`.
questions:
  - {name: continuous, text: "Does it need continuous healing, or does it run once?", yes: It lives on and must heal, no: It runs to an end}
  - {name: cloud, text: "Is it a cloud resource?", yes: "Yes, such as a bucket or a managed database", no: "No, it runs on the cluster"}
  - {name: steps, text: "Is it several steps that depend on each other?", yes: "Yes", no: "No"}
  - {name: care, text: "Does it need care while it runs, such as backup and failover?", yes: "Yes", no: "No"}
engines:
  - title: An operator
    needs: {continuous: true, cloud: false, care: true}
    why: An operator knows one system well enough to back it up, fail it over and upgrade it.
    mistake: A workflow for a long-lived service. It ends, and nothing heals what it leaves behind.
    options:
      - {title: CloudNativePG, crd: clusters.postgresql.cnpg.io, offering: postgres-cluster}
      - {title: Strimzi, crd: kafkas.kafka.strimzi.io, offering: kafka-cluster}
      - {title: Redis operator, crd: redis.redis.redis.opstreelabs.in, offering: redis}
  - title: GitOps
    needs: {continuous: true, cloud: false, care: false}
    why: Plain workloads need only to be kept as they were declared, which takes no operator of their own.
    mistake: A workflow for a long-lived service. It ends, and nothing heals what it leaves behind.
    options:
      - {title: Flux, crd: helmreleases.helm.toolkit.fluxcd.io, offering: helm-app}
      - {title: Argo CD, crd: applications.argoproj.io, offering: git-application}
  - title: Crossplane
    needs: {continuous: true, cloud: true}
    why: It keeps cloud resources as they were declared. Backup and failover are then the provider's managed service's work.
    mistake: A workflow that calls the cloud's API. It makes the resource once, and never notices drift.
    options:
      - {title: Crossplane, crd: compositeresourcedefinitions.apiextensions.crossplane.io, offering: cloud-database}
  - title: Terraform, applied on approval
    needs: {continuous: false, cloud: true}
    why: A change to infrastructure that happens once is best read as a plan, approved, and then applied.
    mistake: Crossplane for batch compute. It keeps things in being, and has no notion of a job that ends.
    options:
      - {title: tofu-controller, crd: terraforms.infra.contrib.fluxcd.io, offering: terraform-module}
  - title: A workflow engine
    needs: {continuous: false, cloud: false}
    why: It runs steps to an end, with retries, logs and results. For a single step, a plain Job is enough.
    mistake: An operator for a one-off job, or Crossplane for batch compute. Both try to keep alive what should end.
    options: &workflows
      - {title: Argo Workflows, crd: workflows.argoproj.io, offering: workflow-run}
      - {title: Tekton, crd: pipelineruns.tekton.dev, offering: pipeline-run}
  - title: A workflow beside it
    needs: {continuous: true, steps: true}
    why: Let a workflow do the steps that end, as the offering's check or an action, and leave the result to the engine above.
    mistake: Letting the workflow own what it provisions.
    options: *workflows
  - title: A workflow around it
    needs: {continuous: false, cloud: true, steps: true}
    why: Let a workflow do the steps before the plan, as the offering's check, and the compute after it.
    mistake: An operator for a one-off job.
    options: *workflows
