from hardknock_chaos.campaign.services import Service
from hardknock_chaos.gateway.lane import LaneSettings
from hardknock_chaos.trial.stage import Stage


async def add(stage: Stage, lane: LaneSettings, service: Service) -> None:
    raise NotImplementedError
