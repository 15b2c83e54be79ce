#!/bin/bash
# sbatch tools/slurm.sbatch all --data /data/nuscenes --config base --out runs/base
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=TERM@300

export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun bash -c 'exec torchrun --nnodes "$SLURM_NNODES" --node-rank "$SLURM_NODEID" --nproc-per-node gpu \
  --master-addr "$MASTER_ADDR" --master-port 29500 -m drivewm train "$@" --workers 6' - "$@"
