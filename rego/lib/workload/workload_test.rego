package lib.workload_test

import data.lib.workload

test_job_template_is_ignored_outside_a_cron_job if {
	spec := {"template": "real", "jobTemplate": {"spec": {"template": "decoy"}}}
	workload.template == "real" with input.review.object as {"kind": "Deployment", "spec": spec}
}
