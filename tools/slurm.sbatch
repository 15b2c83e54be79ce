#!/bin/bash
# sbatch tools/slurm.sbatch all --data /data/nuscenes --config base --out runs/base
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=TERM@600

# Left alone, SLURM and torchrun each kill 30 s after their SIGTERM. A large model's step and save take longer.
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=600

# A requeued job carries on. With --restart it would throw away what its first run had trained.
if (( ${SLURM_RESTART_COUNT:-0} )); then
  for argument; do shift; [[ $argument == --restart ]] || set -- "$@" "$argument"; done
fi

export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun bash -c 'exec torchrun --nnodes "$SLURM_NNODES" --node-rank "$SLURM_NODEID" --nproc-per-node gpu \
  --master-addr "$MASTER_ADDR" --master-port 29500 -m drivewm train "$@" --workers 6' - "$@"
