# The paths of tolerations, nodeName, nodeSelector and affinity in the kinds of common operators. The setting
# placement.workloads extends this list. Before adding a kind, check in its operator's source that the pods are
# created in the object's namespace. A runner set's listener is not, so rego/lib/placement and fallback.yaml also
# name it. See docs/threat-model.md.
- {group: actions.github.com, kind: AutoscalingRunnerSet, places: [spec.template.spec, spec.listenerTemplate.spec]}
- {group: actions.summerwind.dev, kind: RunnerDeployment, places: [spec.template.spec]}
- {group: actions.summerwind.dev, kind: RunnerSet, places: [spec.template.spec]}
- {group: argoproj.io, kind: CronWorkflow, places: [spec.workflowSpec, "spec.workflowSpec.templates[]"]}
- {group: argoproj.io, kind: Rollout, places: [spec.template.spec]}
- {group: argoproj.io, kind: Workflow, places: [spec, "spec.templates[]"], runsOnce: true}
- {group: argoproj.io, kind: WorkflowTemplate, places: [spec, "spec.templates[]"]}
- {group: keda.sh, kind: ScaledJob, places: [spec.jobTargetRef.template.spec]}
- {group: serving.knative.dev, kind: Configuration, places: [spec.template.spec]}
- {group: serving.knative.dev, kind: Service, places: [spec.template.spec]}
- group: sparkoperator.k8s.io
  kind: ScheduledSparkApplication
  places: [spec.template, spec.template.driver, spec.template.executor, spec.template.driver.template.spec, spec.template.executor.template.spec]
- group: sparkoperator.k8s.io
  kind: SparkApplication
  places: [spec, spec.driver, spec.executor, spec.driver.template.spec, spec.executor.template.spec]
  runsOnce: true
- {group: tekton.dev, kind: PipelineRun, places: [spec.taskRunTemplate.podTemplate, "spec.taskRunSpecs[].podTemplate"], runsOnce: true}
- {group: tekton.dev, kind: TaskRun, places: [spec.podTemplate], runsOnce: true}
