from .dashboard.page import dashboard as dashboard
from .dashboard.server import serve as serve
from .dashboard.targets import watch as watch
from .video import save_video as save_video
